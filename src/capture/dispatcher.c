#include "capture/dispatcher.h"

#include "base/text.h"
#include "codegen/fetch.h"

#include <bpf/bpf.h>
#include <errno.h>

/*
 * Programs that follow one another on a tracepoint, each for another call, as attachments' indices.
 */
typedef VECTOR(size_t) group;

static struct attachment *member(const struct tracer *tracer, size_t index)
{
	return &tracer->attachments.items[index];
}

static bool can_join(const struct tracer *tracer, const group *members, const struct site *site)
{
	vector_each(index, members)
		if (member(tracer, *index)->site->call_number == site->call_number)
			return false;
	return site->is_one_call;
}

static struct error *create_targets(struct tracer *tracer, const group *members, int *targets)
{
	u32 highest = 0;

	vector_each(index, members)
		highest = MAX(highest, member(tracer, *index)->site->call_number);
	TRY(tracer_add_program_array(tracer, "of system calls", highest + 1, targets));
	vector_each(index, members) {
		const struct attachment *target = member(tracer, *index);

		if (bpf_map_update_elem(*targets, &target->site->call_number, &target->program,
					BPF_ANY))
			return error_errno(errno, "cannot fill the map of system calls");
	}
	return NULL;
}

/* A 32-bit call reaches the program of its number too, which turns it away. */
static void emit_dispatcher(struct program *p, int targets)
{
	emit_entry(p);
	emit_call_number(p);
	emit_move(p, R3, R0);
	emit_map(p, R2, targets);
	emit_restore(p, R1, SLOT_CONTEXT);
	emit_call(p, BPF_FUNC_tail_call);
	emit_return(p);
}

/* The dispatcher takes the first member's place, and the map keeps the members alive. */
static struct error *replace(struct tracer *tracer, const char *tracepoint, const group *members)
{
	struct attachment dispatcher = {};
	int targets;

	if (members->count < 2)
		return NULL;
	TRY(tracer_btf_site(tracer, tracepoint, &dispatcher.site));
	TRY(create_targets(tracer, members, &targets));

	AUTO(program_free) struct program *program = program_new(tracer->runtime, dispatcher.site);

	emit_dispatcher(program, targets);
	TRY(program_load(program, "weir_dispatch", NULL, &dispatcher.program, NULL));
	vector_each(index, members)
		close(TAKE_FD(member(tracer, *index)->program));
	*member(tracer, members->items[0]) = dispatcher;
	return NULL;
}

static struct error *install_on(struct tracer *tracer, const char *tracepoint)
{
	SCOPED(vector_deinit) group members = {};

	for (size_t i = 0; i < tracer->attachments.count; i++) {
		const struct site *site = member(tracer, i)->site;

		if (!site->is_syscall || !text_is(site->target, tracepoint))
			continue;
		if (!can_join(tracer, &members, site)) {
			TRY(replace(tracer, tracepoint, &members));
			members.count = 0;
		}
		if (site->is_one_call)
			vector_push(&members, i);
	}
	return replace(tracer, tracepoint, &members);
}

struct error *dispatchers_install(struct tracer *tracer)
{
	struct error *error = install_on(tracer, "sys_enter") ?: install_on(tracer, "sys_exit");

	vector_keep(attachment, &tracer->attachments, attachment->program >= 0);
	return error;
}
