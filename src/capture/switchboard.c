#include "capture/switchboard.h"

#include "base/text.h"
#include "codegen/fetch.h"

#include <bpf/bpf.h>
#include <errno.h>

/* Programs that follow one another on a tracepoint, each for another call, as attachments' indices.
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

static struct error *create_lines(struct tracer *tracer, const group *members, int *lines)
{
	u32 highest = 0;

	vector_each(index, members)
		highest = MAX(highest, member(tracer, *index)->site->call_number);
	TRY(tracer_add_program_array(tracer, "of system calls", highest + 1, lines));
	vector_each(index, members) {
		const struct attachment *line = member(tracer, *index);

		if (bpf_map_update_elem(*lines, &line->site->call_number, &line->program, BPF_ANY))
			return error_errno(errno, "cannot fill the map of system calls");
	}
	return NULL;
}

/* A 32-bit call reaches the program of its number too, which turns it away. */
static void emit_switchboard(struct program *p, int lines)
{
	emit_entry(p);
	emit_call_number(p);
	emit_move(p, R3, R0);
	emit_map(p, R2, lines);
	emit_restore(p, R1, SLOT_CONTEXT);
	emit_call(p, BPF_FUNC_tail_call);
	emit_return(p);
}

/* The switchboard takes the first member's place, and the map keeps the members alive. */
static struct error *replace(struct tracer *tracer, const char *tracepoint, const group *members)
{
	struct attachment switchboard = {};
	int lines;

	if (members->count < 2)
		return NULL;
	TRY(tracer_btf_site(tracer, tracepoint, &switchboard.site));
	TRY(create_lines(tracer, members, &lines));

	AUTO(program_free) struct program *program = program_new(tracer->runtime, switchboard.site);

	emit_switchboard(program, lines);
	TRY(program_load(program, "weir_switch", NULL, &switchboard.program, NULL));
	vector_each(index, members)
		close(TAKE_FD(member(tracer, *index)->program));
	*member(tracer, members->items[0]) = switchboard;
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

struct error *switchboards_install(struct tracer *tracer)
{
	struct error *error = install_on(tracer, "sys_enter") ?: install_on(tracer, "sys_exit");
	size_t kept = 0;

	vector_each(attachment, &tracer->attachments)
		if (attachment->program >= 0)
			*member(tracer, kept++) = *attachment;
	tracer->attachments.count = kept;
	return error;
}
