#include "output/report/story.h"

#include "abi/goroutine.h"
#include "base/text.h"
#include "base/units.h"

/* A share below this is not worth a name. */
#define NOTABLE 0.1
#define LONGEST_PATH 70

static const struct function *function_of(const struct lexicon *lexicon, u32 function)
{
	return function == NO_FUNCTION ? NULL : lexicon_function(lexicon, function);
}

/* With its file and line, where a language gives them. */
static void add_function(struct buffer *out, const struct lexicon *lexicon, u32 stack, u32 number)
{
	const struct function *function = function_of(lexicon, number);
	u32 line = function ? lexicon_line(lexicon, stack, number) : 0;

	prose_add_function(out, lexicon, number);
	if (!function || !*function->source || function->name[0] == '[')
		return;
	buffer_add_text(out, " (");
	add_name_within(out, basename(function->source), 40);
	buffer_printf(out, line ? ":%u)" : ")", line);
}

/* What FUNCTION called in order to wait, if that is worth knowing; or NO_FUNCTION. */
static u32 waiting_call(const struct lexicon *lexicon, u32 stack, u32 function)
{
	u32 call = lexicon_callee(lexicon, stack, function);
	const struct function *callee = function_of(lexicon, call);

	/* Below a language's function there is only its interpreter. */
	if (!callee || (lexicon_function(lexicon, function)->is_typed && !callee->is_typed))
		return NO_FUNCTION;
	if (callee->layer == LAYER_KERNEL)
		return telling_kernel_function(lexicon, stack);
	return callee->name[0] == '[' ? lexicon_exit(lexicon, stack) : call;
}

static void add_wait_place(struct buffer *out, const struct lexicon *lexicon, u32 stack,
			   u32 function)
{
	u32 call = waiting_call(lexicon, stack, function);

	if (call != NO_FUNCTION && lexicon_function(lexicon, call)->name[0] != '[') {
		prose_add_function(out, lexicon, call);
		if (lexicon_function(lexicon, function)->name[0] == '[')
			return;
		buffer_add_text(out, " under ");
	}
	add_function(out, lexicon, stack, function);
}

void story_add_activity(struct buffer *out, const struct lexicon *lexicon, enum thread_state state,
			u32 stack, u32 function)
{
	if (state == STATE_RUNNABLE) {
		buffer_add_text(out, "waiting for a CPU");
	} else if (function == NO_FUNCTION) {
		buffer_add_text(out, state == STATE_BLOCKED ? "blocked" : "running");
	} else if (state == STATE_BLOCKED) {
		buffer_add_text(out, "waiting in ");
		add_wait_place(out, lexicon, stack, function);
	} else {
		buffer_add_text(out, "running ");
		add_function(out, lexicon, stack, function);
	}
}

static void add_process(struct buffer *out, const char *comm, u32 pid, const char *cgroup)
{
	prose_add_name(out, comm);
	buffer_printf(out, " (pid %u%s", pid, *cgroup ? ", cgroup " : "");
	if (*cgroup)
		prose_add_name(out, cgroup);
	buffer_add_char(out, ')');
}

void story_add_holder(struct buffer *out, const struct lexicon *lexicon,
		      const struct holder *holder)
{
	const struct named_thread *thread =
		holder->is_known && (holder->kind == CAUSE_TASK || holder->cgroup)
			? lexicon_thread(lexicon, holder->thread)
			: NULL;

	if (!holder->is_known) {
		buffer_add_text(out, "something that was not recorded");
	} else if (holder->kind == CAUSE_TASK) {
		buffer_add_text(out, thread->tid & GOROUTINE_BIT ? "a goroutine of " : "thread ");
		prose_add_name(out, thread->comm);
	} else if (holder->kind == CAUSE_OUTSIDE && thread) {
		add_process(out, thread->comm, thread->pid, holder->cgroup);
	} else if (holder->kind == CAUSE_OUTSIDE) {
		buffer_add_text(out, "a task outside the recording");
	} else if (holder->kind == CAUSE_IDLE) {
		buffer_add_text(out, "an idle CPU");
	} else if (text_is(holder->interrupt, TIMER_NAME)) {
		buffer_add_text(out, "a timer");
	} else if (text_is(holder->interrupt, NETWORK_NAME)) {
		buffer_add_text(out, "the network");
	} else {
		buffer_add_text(out, *holder->interrupt ? "the interrupt " : "an interrupt");
		if (*holder->interrupt)
			prose_add_name(out, holder->interrupt);
	}
}

void story_add_address(struct buffer *out, const struct kept_socket_wait *socket)
{
	AUTO_FREE char *address =
		!socket->port ? xstrdup(*socket->address ? socket->address : "a Unix socket")
			      : xasprintf(strchr(socket->address, ':') ? "[%s]:%u" : "%s:%u",
					  socket->address, socket->port);

	prose_add_name(out, address);
}

static void add_peer(struct buffer *out, const struct kept_socket_wait *socket)
{
	story_add_address(out, socket);
	if (!socket->peer_pid)
		return;
	buffer_add_text(out, " (");
	prose_add_name(out, socket->peer_comm);
	buffer_printf(out, ", pid %u)", socket->peer_pid);
}

/* " in `f`", unless that is only the kernel's or an event loop's. */
static void add_site(struct buffer *out, const struct lexicon *lexicon,
		     const struct chain_step *step)
{
	const struct function *function = function_of(lexicon, step->function);
	const struct sign *sign = step->span.sign;

	if (!function || function->layer == LAYER_KERNEL || function->name[0] == '[' ||
	    (!function->is_typed && sign && sign->traits & SIGN_FOR_WORK))
		return;
	buffer_add_text(out, " in ");
	add_function(out, lexicon, step->span.stack, step->function);
}

static void add_file(struct buffer *out, const char *before, const struct kept_note *note)
{
	if (!note || note->kind != NOTE_FILE)
		return;

	/* Of a long path, the end says more. */
	const char *rest = note->name;

	while (strlen(rest) > LONGEST_PATH && strchr(rest + 1, '/'))
		rest = strchr(rest + 1, '/');

	AUTO_FREE char *path = xasprintf("%s%s", rest == note->name ? "" : "...", rest);

	buffer_add_text(out, before);
	prose_add_name(out, path);
}

/* The C library's own names for its locks say it all. */
static bool is_plain_lock(const struct lexicon *lexicon, const struct chain_step *step)
{
	u32 call = step->function == NO_FUNCTION
			   ? NO_FUNCTION
			   : waiting_call(lexicon, step->span.stack, step->function);

	return call != NO_FUNCTION &&
	       text_after(lexicon_function(lexicon, call)->name, "pthread_mutex");
}

/* There the call that sleeps is hidden in a runtime or a database. */
static bool is_in_a_languages_sleep(const struct lexicon *lexicon, const struct chain_step *step)
{
	return step->span.mechanism == MECHANISM_SLEEP && step->function != NO_FUNCTION &&
	       (lexicon_function(lexicon, step->function)->is_typed ||
		(step->span.sign && step->span.sign->mechanism == MECHANISM_SLEEP &&
		 !(step->span.sign->traits & SIGN_KERNEL)));
}

static void add_queue(struct buffer *out, const struct chain_step *step)
{
	buffer_add_text(out, step->is_alone   ? "queued, for no single reason that weir can see"
			     : step->is_crowd ? "queued behind other requests"
					      : "queued");
	if (step->ahead[0].share < (step->is_crowd ? NOTABLE : 0.5))
		return;
	buffer_add_text(out, step->is_crowd ? ", such as " : " behind ");
	prose_add_name(out, step->ahead[0].label);
}

static void add_socket_wait(struct buffer *out, const struct chain_step *step)
{
	static const char *const words[MECHANISM_COUNT] = {
		[MECHANISM_PEER] = "waiting for a reply from ",
		[MECHANISM_DNS] = "waiting for a name lookup (DNS) by ",
		[MECHANISM_IDLE] = "idle, waiting for its client at ",
		[MECHANISM_RETRANSMIT] = "waiting for TCP to retransmit a lost packet to or from ",
		[MECHANISM_DELAYED_ACK] =
			"waiting for a delayed ACK, as Nagle's algorithm held a small write back, with ",
		[MECHANISM_SLOW_READER] = "waiting for a slow reader to make room, at ",
	};
	const struct kept_socket_wait *socket = step->span.socket;

	buffer_add_text(out, socket->kind == WAIT_UPLOAD && step->span.mechanism == MECHANISM_PEER
				     ? "waiting for the rest of the request from its client at "
				     : words[step->span.mechanism]);
	add_peer(out, socket);
	if (socket->kind == WAIT_IDLE && *socket->label) {
		buffer_add_text(out, " after ");
		prose_add_name(out, socket->label);
	}
}

static void add_limit(struct buffer *out, const struct kept_note *note)
{
	if (!note)
		return;
	buffer_add_text(out, note->kind == NOTE_QUOTA ? " of the cgroup " : ", as the cgroup ");
	prose_add_name(out, note->place);
	if (note->kind == NOTE_QUOTA)
		buffer_printf(out, ", %s in each %s", show_duration(note->amount).text,
			      show_duration(note->period).text);
	else
		buffer_printf(out, " is at its limit of %s", show_size(note->amount).text);
}

/* Returns false if the functions of its stack say it best. */
static bool add_mechanism(struct buffer *out, const struct lexicon *lexicon,
			  const struct chain_step *step)
{
	static const char *const words[MECHANISM_COUNT] = {
		[MECHANISM_GIL] = "waiting for the GIL",
		[MECHANISM_CHANNEL] = "waiting on a channel",
		[MECHANISM_CHILD] = "waiting for a child process",
		[MECHANISM_DNS] = "waiting for a name lookup (DNS)",
		[MECHANISM_CPU_QUOTA] = "throttled by the CPU quota",
		[MECHANISM_STEAL] = "stolen by the hypervisor",
		[MECHANISM_INTERRUPTS] = "handling interrupts",
		[MECHANISM_FORK] = "copying the address space for a fork",
		[MECHANISM_MMAP_LOCK] = "waiting for the lock on the address space (mmap_lock)",
		[MECHANISM_SLOW_READER] = "waiting for a slow reader to make room in a socket",
	};
	const struct span *span = &step->span;
	const char *what = span->sign ? span->sign->what : NULL;

	if (words[span->mechanism]) {
		buffer_add_text(out, words[span->mechanism]);
	} else if (span->mechanism == MECHANISM_GC) {
		buffer_add_text(out, span->is_sample
					     ? "collecting garbage (GC)"
					     : "paused for garbage collection (GC) or a safepoint");
	} else if (span->mechanism == MECHANISM_MEMORY_PRESSURE) {
		buffer_printf(out, "lost to memory pressure (%s)",
			      span->sign->mechanism == span->mechanism ? what : "paging");
	} else if (span->mechanism == MECHANISM_DISK) {
		buffer_printf(out, "waiting for the disk (%s", what);
		add_file(out, " of ", span->note);
		buffer_add_char(out, ')');
	} else if (span->mechanism == MECHANISM_PAGE_FAULT) {
		buffer_add_text(out,
				span->is_sample ? "in page faults" : "waiting for page faults");
		if (what)
			buffer_printf(out, " from %s", what);
		else
			add_file(out, " to read ", span->note);
	} else if (span->mechanism == MECHANISM_UNKNOWN && what) {
		buffer_add_text(out, what);
	} else if (what && span->mechanism != MECHANISM_SLEEP && !is_plain_lock(lexicon, step)) {
		buffer_printf(out, "waiting for %s", what);
		add_file(out, " on ", span->note);
	} else {
		return false;
	}
	return true;
}

/* Whether the function in which it struck had a part in it. */
static bool is_worth_placing(const struct span *span)
{
	if (span->sign && span->sign->traits & SIGN_SAYS_ALL)
		return false;
	if (span->mechanism == MECHANISM_GC)
		return span->is_sample || span->sign->what;
	return !mechanisms[span->mechanism].is_anywhere ||
	       span->mechanism == MECHANISM_MEMORY_PRESSURE;
}

void story_add_step(struct buffer *out, const struct lexicon *lexicon,
		    const struct chain_step *step)
{
	const struct span *span = &step->span;

	if (span->mechanism == MECHANISM_QUEUE) {
		add_queue(out, step);
	} else if (span->socket) {
		add_socket_wait(out, step);
		if (span->mechanism != MECHANISM_IDLE && step->function != NO_FUNCTION &&
		    lexicon_is_blamable(lexicon, step->function))
			add_site(out, lexicon, step);
	} else if (add_mechanism(out, lexicon, step)) {
		if (is_worth_placing(span))
			add_site(out, lexicon, step);
		if (span->mechanism == MECHANISM_CPU_QUOTA ||
		    span->mechanism == MECHANISM_MEMORY_PRESSURE)
			add_limit(out, span->note);
	} else if (span->mechanism == MECHANISM_UNKNOWN && !span->wait) {
		buffer_add_text(
			out,
			span->state == STATE_BLOCKED
				? "waiting inside its event loop, perhaps for a timer, while that served others"
				: "unaccounted for, with neither a sample nor a wait to show for it");
	} else if (is_in_a_languages_sleep(lexicon, step)) {
		buffer_add_text(out, "sleeping");
		add_site(out, lexicon, step);
	} else {
		story_add_activity(out, lexicon, span->state, span->stack, step->function);
	}
}

static void add_cpu_holders(struct buffer *out, const struct lexicon *lexicon,
			    const struct chain_step *step)
{
	bool has_others = step->holders[1].share >= NOTABLE && step->holder.cgroup;

	for (size_t i = 0;
	     i < (has_others ? STEP_SHARES : 1) && (!i || step->holders[i].share >= NOTABLE); i++) {
		buffer_add_text(out, i ? " and " : " behind ");
		story_add_holder(out, lexicon, &step->holders[i].holder);
		if (has_others)
			buffer_printf(out, " for %.0f%%", 100 * step->holders[i].share);
	}
}

/* Who ended the step's wait, if that adds anything. */
static void add_who(struct buffer *out, const struct lexicon *lexicon,
		    const struct chain_step *step)
{
	const struct span *span = &step->span;
	const struct holder *holder = &step->holder;
	bool is_held = span->mechanism == MECHANISM_GIL || span->mechanism == MECHANISM_MMAP_LOCK ||
		       (span->mechanism == MECHANISM_LOCK && !(span->sign->traits & SIGN_GENERAL) &&
			!is_plain_lock(lexicon, step));

	if (span->mechanism == MECHANISM_SLEEP) {
		buffer_add_text(out, is_in_a_languages_sleep(lexicon, step) ? "" : ", for a timer");
		return;
	}
	if (!holder->is_known || span->socket || !mechanisms[span->mechanism].has_holder ||
	    ((is_held || span->mechanism == MECHANISM_CHILD) && holder->kind == CAUSE_INTERRUPT))
		return;
	if (holder->kind == CAUSE_IDLE) {
		buffer_add_text(out, " that was idle, but slow to wake");
		return;
	}
	if (span->state == STATE_RUNNABLE && holder->cgroup && step->holders[1].share >= NOTABLE)
		buffer_add_char(out, ',');
	else
		buffer_add_text(out, step->holder_share < 0.5	? ", partly"
				     : step->holder_share < 0.9 ? ", mostly"
								: ",");
	if (span->state == STATE_RUNNABLE) {
		add_cpu_holders(out, lexicon, step);
		return;
	}

	const struct named_thread *thread =
		holder->kind == CAUSE_TASK ? lexicon_thread(lexicon, holder->thread) : NULL;

	buffer_add_text(out, is_held					    ? " held by "
			     : span->mechanism == MECHANISM_CHILD && thread ? " namely "
									    : " for ");
	if (span->mechanism == MECHANISM_CHILD && thread)
		prose_add_name(out, thread->comm);
	else if (thread && thread->pid != lexicon_thread(lexicon, span->track->thread)->pid)
		add_process(out, thread->comm, thread->pid, "");
	else
		story_add_holder(out, lexicon, holder);
}

/* They are all that tells what a function without a name is for. */
static void add_named_callees(struct buffer *out, const struct lexicon *lexicon,
			      const struct suspect *suspect)
{
	bool is_first = true;

	for (size_t i = 0; i < SUSPECT_CALLEES && suspect->callees[i].share >= NOTABLE; i++) {
		const struct function *callee = function_of(lexicon, suspect->callees[i].function);

		if (!callee || callee->name[0] == '[' || callee->layer == LAYER_KERNEL)
			continue;
		buffer_printf(out, is_first ? ", %.0f%% of it in " : " and %.0f%% in ",
			      100 * suspect->callees[i].share);
		prose_add_name(out, callee->name);
		is_first = false;
	}
}

static void add_callee(struct buffer *out, const struct lexicon *lexicon,
		       const struct suspect *suspect)
{
	const struct callee *callee = suspect->callees;
	const struct function *function = function_of(lexicon, callee->function);

	if (suspect->page_fault_share >= 1.0 / 3) {
		buffer_printf(out, ", %.0f%% of it in page faults",
			      100 * suspect->page_fault_share);
		return;
	}
	if (function && !lexicon_is_blamable(lexicon, suspect->function)) {
		add_named_callees(out, lexicon, suspect);
		return;
	}
	if (!function || callee->share < 0.5 ||
	    (lexicon_function(lexicon, suspect->function)->is_typed && !function->is_typed))
		return;
	buffer_printf(out, ", %.0f%% of it in ", 100 * callee->share);
	if (function->layer == LAYER_KERNEL)
		buffer_add_text(out, "the kernel");
	else
		prose_add_function(out, lexicon, callee->function);
}

/* Leads from a holder or a peer to what it was doing. */
static void add_subject(struct buffer *out, const struct chain_step *step, const char *then)
{
	buffer_add_text(out, ", which was ");
	if (step->label && step->span.mechanism != MECHANISM_IDLE &&
	    step->span.mechanism != MECHANISM_QUEUE) {
		buffer_add_text(out, "serving ");
		prose_add_name(out, step->label);
		buffer_add_text(out, " and was ");
	}
	buffer_add_text(out, then);
}

/*
 * The function that released a lock is most likely the one that took it. If it ended with that
 * call, only its own caller is left in the stack, so the function below that is named too.
 */
static void add_releaser(struct buffer *out, const struct lexicon *lexicon,
			 const struct chain_step *step)
{
	struct chain chain = lexicon_stack(lexicon, step->span.stack);
	size_t own = chain_find(chain, step->function),
	       releaser = chain_find(chain, lexicon_site(lexicon, step[-1].holder.stack));

	if (step[-1].span.mechanism != MECHANISM_LOCK || releaser == chain.count || releaser <= own)
		return;
	for (size_t place = MAX(own + 1, releaser - 1); place <= releaser; place++) {
		if (!lexicon_is_blamable(lexicon, chain.functions[place]))
			continue;
		buffer_add_text(out, " under ");
		prose_add_function(out, lexicon, chain.functions[place]);
	}
}

/* Says how STEP follows from the one before it. Returns false if that has said all of it. */
static bool add_link(struct buffer *out, const struct lexicon *lexicon,
		     const struct chain_step *step)
{
	const struct span *span = &step->span, *before = &step[-1].span;
	const struct function *function = function_of(lexicon, step->function);
	bool is_named = function && function->layer != LAYER_KERNEL;

	if (before->mechanism == MECHANISM_QUEUE) {
		buffer_add_text(out,
				step[-1].is_crowd || step[-1].ahead[0].share >= 0.5 ? "," : "");
		buffer_add_text(out, " while the server was ");
	} else if (span->mechanism == MECHANISM_PAGE_FAULT && before->mechanism == MECHANISM_CODE) {
		return false;
	} else if (before->is_sample) {
		buffer_add_text(out, "; that thread was mostly ");
	} else if (span->mechanism == MECHANISM_UNKNOWN && !span->wait && !span->is_queued) {
		buffer_add_text(out, is_named ? ", which ended the wait in " : "");
		if (is_named)
			add_function(out, lexicon, span->stack, step->function);
		return false;
	} else if (span->mechanism == MECHANISM_CODE && is_named) {
		add_subject(out, step, "in ");
		add_function(out, lexicon, span->stack, step->function);
		add_releaser(out, lexicon, step);
		return false;
	} else {
		add_subject(out, step,
			    span->state == STATE_BLOCKED && span->mechanism != MECHANISM_IDLE
				    ? "itself "
				    : "");
	}
	return true;
}

void story_add_suspect(struct buffer *out, const struct lexicon *lexicon,
		       const struct suspect *suspect)
{
	const struct step_chain *chain = &suspect->chain;

	for (const struct chain_step *step = chain->steps; step; step = chain_next(chain, step)) {
		if (step > chain->steps && !add_link(out, lexicon, step))
			continue;
		story_add_step(out, lexicon, step);
		if (step > chain->steps && !mechanisms[step->span.mechanism].is_anywhere &&
		    !mechanisms[step->span.mechanism].has_holder &&
		    step->span.mechanism != MECHANISM_IDLE)
			add_releaser(out, lexicon, step);
		add_who(out, lexicon, step);
		if (step == chain_own_step(chain) && step->span.mechanism == MECHANISM_CODE)
			add_callee(out, lexicon, suspect);
	}
}
