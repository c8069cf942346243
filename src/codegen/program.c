#include "codegen/program.h"

#include "base/log.h"
#include "base/text.h"
#include "codegen/callee.h"
#include "codegen/emit.h"
#include "codegen/fetch.h"
#include "codegen/labels.h"
#include "kernel/privilege.h"

#include <bpf/bpf.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#define LOG_SIZE (256 * MIB) /* a million instructions' worth; only what is written is touched */

struct program *program_new(struct runtime *runtime, const struct site *site)
{
	return NEW(struct program, .runtime = runtime, .site = site, .slot_count = SLOT_FIRST_FREE);
}

void program_free(struct program *program)
{
	if (!program)
		return;
	vector_deinit(&program->code);
	vector_deinit(&program->labels);
	vector_deinit(&program->label_uses);
	vector_deinit(&program->callee_calls);
	error_free(program->fault);
	free(program);
}

void program_fail(struct program *program, struct error *fault)
{
	program->fault = error_first(program->fault, fault);
}

s32 program_offset(struct program *program, const char *structure, const char *member)
{
	u32 offset = 0;

	program_fail(program, kernel_offset(program->runtime->kernel, structure, member, &offset));
	return (s32)offset;
}

enum slot program_add_slots(struct program *program, u32 count)
{
	program->slot_count += count;
	return program->slot_count - 1;
}

/*
 * From Linux 6.13 a program of this type with 64 bytes of stack gets that stack for each CPU and
 * not for each thread. A uprobe's program can be preempted, and the next thread would overwrite
 * its pointers. A program that holds a tail call is exempt, even if the call is never reached.
 */
static void emit_own_stack(struct program *program)
{
	label after = label_new(program);

	emit_set(program, R0, 0);
	emit_jump_if(program, R0, BPF_JEQ, 0, after);
	emit_call(program, BPF_FUNC_tail_call);
	label_place(program, after);
}

void emit_entry(struct program *program)
{
	if (program->site->hook == HOOK_UPROBE)
		emit_own_stack(program);
	emit_save(program, SLOT_CONTEXT, R1);
	program->has_context = true;
	emit_call_check(program);
}

/*
 * A tracepoint's verdict is shared by everyone who listens to it, so it is always "keep". Any other
 * hook is weir's own, and 0 spares the kernel a sample that nobody would read.
 */
void emit_return(struct program *program)
{
	emit_set(program, R0, program->site->hook == HOOK_TRACEPOINT);
	emit_exit(program);
}

static struct error *resolve_labels(struct program *program)
{
	vector_each(use, &program->label_uses) {
		struct bpf_insn *instruction = &program->code.items[use->position];
		s32 position = program->labels.items[use->target].position;
		s32 distance = position - (s32)use->position - 1;

		if (position < 0)
			return error_new("a jump in a generated program has no target");
		if (BPF_CLASS(instruction->code) == BPF_LD ||
		    instruction->code == (BPF_JMP | BPF_CALL) ||
		    instruction->code == (BPF_JMP32 | BPF_JA))
			instruction->imm = distance;
		else if (distance == (s16)distance)
			instruction->off = (s16)distance;
		else
			return error_new(
				"the program is too large: a jump spans %d instructions, and "
				"BPF allows 32,767",
				abs(distance));
	}
	return NULL;
}

static int load(struct program *program, const char *name, struct bpf_prog_load_opts *options)
{
	char short_name[BPF_OBJ_NAME_LEN];

	snprintf(short_name, sizeof(short_name), "%s", name);
	for (char *at = short_name; *at; at++)
		if (!isalnum((u8)*at))
			*at = '_';

	int fd = program->callee_calls.count ? callee_load(program, short_name, options) : -1;

	if (fd >= 0)
		return fd;
	return bpf_prog_load(site_program_type(program->site), short_name, "GPL",
			     program->code.items, program->code.count, options);
}

/* The verifier's last words, which come just before its line of statistics. */
static char *reason_in(const char *log)
{
	const char *end = strstr(log, "\nprocessed ") ?: log + strlen(log);

	while (end > log && end[-1] == '\n')
		end--;

	const char *newline = memrchr(log, '\n', end - log), *start = newline ? newline + 1 : log;

	return xstrndup(start, end - start);
}

static struct error *explain_refusal(const char *name, int number, const char *log)
{
	AUTO_FREE char *reason = reason_in(log);
	struct error *error = privilege_require_unlocked();

	if (error)
		return error;
	if (!*reason || text_after(reason, "processed "))
		return privilege_explain(
			error_errno(number, "the kernel refuses the program %s", name));
	error = error_new("the verifier refuses the program %s: %s", name, reason);
	error->number = abs(number);
	return error_hint(error, "-v shows its log");
}

static bool calls_helper(const struct program *program, enum bpf_func_id helper)
{
	vector_each(instruction, &program->code)
		if (instruction->code == (BPF_JMP | BPF_CALL) && !instruction->src_reg &&
		    instruction->imm == (s32)helper)
			return true;
	return false;
}

/* Every program passes here, whoever wrote it. */
static struct error *check_hazards(const struct program *program, const char *name)
{
	const struct site *site = program->site;

	if (site->hook == HOOK_UPROBE && !calls_helper(program, BPF_FUNC_tail_call))
		return error_new("the program %s could share its stack with other threads", name);
	if (site->hook != HOOK_UPROBE && !site->is_syscall &&
	    calls_helper(program, BPF_FUNC_probe_read_user))
		return kernel_require(program->runtime->kernel, FEATURE_USER_READS);
	return NULL;
}

struct error *program_load(struct program *program, const char *name,
			   const struct bpf_prog_load_opts *extra, int *fd, char **log)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options);

	TRY(TAKE(program->fault));
	TRY(check_hazards(program, name));
	TRY(resolve_labels(program));
	if (extra)
		options = *extra;
	options.expected_attach_type = site_attach_type(program->site);
	if (site_program_type(program->site) == BPF_PROG_TYPE_TRACING) {
		options.attach_btf_id = program->site->id;
		options.attach_btf_obj_fd = program->site->module_btf;
	}
	options.log_level = options.log_size = 0;
	options.log_buf = NULL;
	*fd = load(program, name, &options);
	if (*fd >= 0)
		return NULL;

	/* Logging slows the verifier down manyfold, so only a second attempt asks for it. */
	AUTO_FREE char *text = xcalloc(LOG_SIZE, 1);
	int refusal = *fd;

	options.log_level = 1;
	options.log_buf = text;
	options.log_size = LOG_SIZE;
	*fd = load(program, name, &options);
	if (*fd >= 0)
		return NULL;

	struct error *error = explain_refusal(name, refusal, text);

	if (log)
		*log = TAKE(text);
	else
		log_detail("the verifier's log for %s:\n%s", name, text);
	return error;
}
