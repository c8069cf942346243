/* What to do next. It goes by the root of a chain, and by what that root held up. */
#include "base/text.h"
#include "output/report/story.h"
#include "symbols/object.h"

static const char *const remedies[MECHANISM_COUNT] = {
	[MECHANISM_QUEUE] = "Add workers or instances, or spread the bursts out: the requests are "
			    "slow only because they wait their turn.",
	[MECHANISM_LOCK] = "Find what holds the lock so long, and narrow what it guards.",
	[MECHANISM_GIL] = "Run fewer busy threads in each process, or more processes.",
	[MECHANISM_GC] =
		"Allocate less, keep fewer objects alive, or tune the collector for shorter "
		"pauses.",
	[MECHANISM_CHANNEL] = "Give the channel more goroutines at its other end, or more room.",
	[MECHANISM_PEER] = "Look at the program at the other end, and at the network to it.",
	[MECHANISM_IDLE] = "Have that client finish its transaction without pausing, or limit how "
			   "long a session may sit idle in one.",
	[MECHANISM_SLEEP] = "Shorten or remove the sleep; if it polls for something, wait for that "
			    "instead.",
	[MECHANISM_CHILD] = "Do that work in the process, or start the child ahead of time.",
	[MECHANISM_DNS] = "Cache the lookup, and check the servers and the search list in "
			  "/etc/resolv.conf.",
	[MECHANISM_CPU_CONTENTION] =
		"Give the server more CPUs, or run fewer busy threads beside it.",
	[MECHANISM_CPU_QUOTA] =
		"Raise or remove the cgroup's CPU limit, or run fewer threads at once.",
	[MECHANISM_STEAL] = "Move to a host that is less crowded, or to dedicated CPUs.",
	[MECHANISM_INTERRUPTS] =
		"Steer interrupts and packet processing away from the server's CPUs.",
	[MECHANISM_DISK] =
		"Take that I/O off the request's path, batch it, or use a faster or less "
		"busy disk.",
	[MECHANISM_PAGE_FAULT] =
		"Keep that memory resident: reuse it, load it ahead of time or lock "
		"it.",
	[MECHANISM_MEMORY_PRESSURE] = "Give the server more memory, or shrink what it keeps.",
	[MECHANISM_FORK] =
		"Fork less often or from a smaller process; to run a program, use posix_spawn.",
	[MECHANISM_MMAP_LOCK] = "Map and unmap memory less often, or in smaller pieces.",
	[MECHANISM_RETRANSMIT] =
		"Find where packets are dropped: a full listen queue, a firewall or "
		"a congested link.",
	[MECHANISM_DELAYED_ACK] =
		"Set TCP_NODELAY on that socket, or send each message in one write.",
	[MECHANISM_SLOW_READER] =
		"Send less, or put a buffering proxy in front; the reader sets the "
		"pace.",
	[MECHANISM_UNKNOWN] =
		"Look at one of them step by step, with 'weir report --window-id ID'.",
};

/* What is said of work that holds others up, by what they were waiting for. */
static const char *const for_holders[MECHANISM_COUNT] = {
	[MECHANISM_QUEUE] = "Every request behind it waits, so split or move the work in ",
	[MECHANISM_LOCK] = "Hold the lock only briefly, and not during the work in ",
	[MECHANISM_GIL] = "Move to another process, or split into shorter calls, the work in ",
	[MECHANISM_CPU_CONTENTION] =
		"Give the server more CPUs, or a lower priority to the work in ",
};

static bool has_trait(const struct chain_step *step, enum sign_trait trait)
{
	return step && step->span.sign && step->span.sign->traits & trait;
}

static bool is_for(const struct chain_step *step, enum mechanism mechanism)
{
	return step && step->span.mechanism == mechanism;
}

/* A wait for a future, a queue or a thread's end looks like one for a lock. */
static bool may_be_no_lock(const struct chain_step *step)
{
	return is_for(step, MECHANISM_LOCK) && has_trait(step, SIGN_GENERAL);
}

bool function_lacks_name(const struct function *function)
{
	return function->name[0] == '[' && *function->object && !function->is_typed &&
	       function->layer != LAYER_KERNEL && !text_is(function->object, "[vdso]");
}

void advice_add_for_name(struct buffer *out, const struct function *function)
{
	if (path_is_anonymous(function->object)) {
		buffer_add_text(
			out, "That code was made at run time; have its runtime write a perf map.");
		return;
	}
	buffer_add_text(out, "To name the function, install the -dbgsym package of ");
	prose_add_name(out, function->object);
	buffer_add_text(out, getenv("DEBUGINFOD_URLS") ? "" : " or set DEBUGINFOD_URLS");
	buffer_add_text(out, ", and run 'weir report' again.");
}

static void add_for_code(struct buffer *out, const struct lexicon *lexicon,
			 const struct chain_step *root, const struct chain_step *victim)
{
	if (root->function == NO_FUNCTION) {
		buffer_add_text(out, "The samples have no stacks, so record again with them.");
		return;
	}
	if (function_lacks_name(lexicon_function(lexicon, root->function))) {
		advice_add_for_name(out, lexicon_function(lexicon, root->function));
		return;
	}
	if (may_be_no_lock(victim))
		buffer_add_text(out, "Speed up, and keep outside any lock, the work in ");
	else if (victim && for_holders[victim->span.mechanism])
		buffer_add_text(out, for_holders[victim->span.mechanism]);
	else
		buffer_add_text(out, "Speed up, cache or take off the request's path the work in ");
	prose_add_function(out, lexicon, root->function);
	buffer_add_char(out, '.');
}

/* The process that weir could not look into, or 0. */
static u32 outsider_behind(const struct analysis *analysis, const struct chain_step *root)
{
	const struct kept_socket_wait *socket = root->span.socket;

	if (!mechanisms[root->span.mechanism].has_holder)
		return 0;
	if (socket)
		return socket->kind != WAIT_CALL ||
				       timeline_find(&analysis->timeline,
						     socket->peer_tid ?: socket->peer_pid)
			       ? 0
			       : socket->peer_pid;
	if (!root->holder.cgroup)
		return 0;

	const struct named_thread *holder = lexicon_thread(&analysis->lexicon, root->holder.thread);

	/* There is nothing to see in weir, or in a thread of the kernel's such as "kworker/0:1". */
	return text_is(holder->comm, "weir") || strchr(holder->comm, '/') ? 0 : holder->pid;
}

/* Whether NEXT, the step after STEP, leads any nearer to what can be done. */
static bool leads_on(const struct step_chain *chain, const struct chain_step *step,
		     const struct chain_step *next)
{
	/* What a crowd was doing is its ordinary work. */
	if (!next || step->is_crowd || has_trait(step, SIGN_STOPPED))
		return false;
	if (is_for(next, MECHANISM_UNKNOWN))
		return is_for(step, MECHANISM_QUEUE) || has_trait(next, SIGN_STOPPED) ||
		       leads_on(chain, next, chain_next(chain, next));
	return !step->span.is_sample || !is_for(next, MECHANISM_CPU_CONTENTION);
}

static const struct chain_step *root_of(const struct step_chain *chain)
{
	const struct chain_step *root = chain->steps;

	while (leads_on(chain, root, chain_next(chain, root)))
		root++;
	return root;
}

static const char *remedy_for_sleep(const struct chain_step *root, const struct chain_step *victim)
{
	enum mechanism awaited = root->span.sign ? root->span.sign->mechanism : MECHANISM_UNKNOWN;

	if (may_be_no_lock(victim))
		return "Shorten or remove the sleep, and hold no lock during it.";
	if (is_for(victim, MECHANISM_LOCK))
		return "Release the lock before sleeping.";
	if (awaited == MECHANISM_LOCK || awaited == MECHANISM_CHANNEL)
		return "If that is a timeout, find why nothing else ends the wait; if it is a pause, shorten it.";
	if (has_trait(root, SIGN_FOR_WORK))
		return "The server put that work off itself: look for a delay, a timeout or a rate limit.";
	return remedies[MECHANISM_SLEEP];
}

static const char *remedy_for(const struct analysis *analysis, const struct chain_step *root,
			      const struct chain_step *victim)
{
	enum mechanism mechanism = root->is_alone ? MECHANISM_UNKNOWN : root->span.mechanism;

	if (mechanism == MECHANISM_UNKNOWN && analysis->lost)
		return "Events were lost, so give them more room and record again.";
	if (mechanism == MECHANISM_SLEEP)
		return remedy_for_sleep(root, victim);
	if (may_be_no_lock(root))
		return "Find why the thread that holds this lock, or owes this result, takes so long.";
	if (mechanism == MECHANISM_PEER && root->span.socket &&
	    root->span.socket->kind == WAIT_UPLOAD)
		return "The client sets the pace; a buffering proxy in front would take the wait.";
	return remedies[mechanism];
}

void advice_add(struct buffer *out, const struct analysis *analysis, const struct suspect *suspect)
{
	const struct chain_step *root = root_of(&suspect->chain);
	const struct chain_step *victim = root > suspect->chain.steps ? root - 1 : NULL;
	u32 outsider = outsider_behind(analysis, root);

	if (is_for(root, MECHANISM_CODE))
		add_for_code(out, &analysis->lexicon, root, victim);
	else if (has_trait(root, SIGN_STOPPED))
		buffer_add_text(
			out,
			"Find what stops the process: a debugger, a profiler that pauses it, a checkpoint or job control.");
	else if (outsider && is_for(root, MECHANISM_CPU_CONTENTION))
		buffer_printf(out, "Move or limit what shares the CPU; -p %u would look inside it.",
			      outsider);
	else if (outsider)
		buffer_printf(out, "To look inside that process, add -p %u.", outsider);
	else
		buffer_add_text(out, remedy_for(analysis, root, victim));
}
