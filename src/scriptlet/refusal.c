#include "scriptlet/refusal.h"

#include "base/log.h"
#include "base/text.h"
#include "scriptlet/build_dir.h"
#include "scriptlet/clang.h"

#include <bpf/btf.h>
#include <ctype.h>
#include <fnmatch.h>

#define LOG_SHOWN_MAX MIB
#define REASON_LINES_MAX 3
#define LOOP_REMEDY "give it a small constant bound, or use bpf_loop()"

/* The first whose pattern matches the verifier's last words. */
static const struct explanation {
	const char *pattern, *text, *hint;
} causes[] = {
	{"*map_value_or_null*", "the result of a map lookup may be NULL",
	 "test the pointer before using it"},
	{"*_or_null*", "a pointer may be NULL", "test it before using it"},
	{"*@(infinite loop|never exits|back-edge|jumps is too complex|program is too large)*",
	 "a loop may never end, or takes too long to check", LOOP_REMEDY},
	{"*@(stack size|stack off=-5|stack R+([0-9]) off=-5|stack*off=-5[1-9][0-9])*",
	 "it needs too much stack", STACK_REMEDY},
	{"*unknown#195896080*", "it uses a type or a member that this kernel does not have",
	 "guard the use with bpf_core_field_exists() or bpf_core_type_exists()"},
	{"*@(unknown func|invalid func|cannot use helper|helper call is not allowed)*",
	 "it calls a helper that this kernel does not offer to this kind of program"},
	{"*invalid mem access '@(scalar|inv)'*", "it follows a pointer that BPF may not follow",
	 "read through it with BPF_CORE_READ(), bpf_probe_read_kernel() or bpf_probe_read_user()"},
	{"*@(invalid bpf_context access|modified ctx ptr|doesn't have *argument)*",
	 "it reads what its context does not have", "'weir list' shows what a probe has"},
	{"*@(invalid access to m|unbounded|min value is negative|variable?offset|outside of)*",
	 "an index or a size may be out of bounds",
	 "compare it with its limit just before the use"},
	{"*invalid*read from stack*", "it reads memory that it has not written",
	 "initialize the variable with = {}"},
	{"*Invalid format string*", "the kernel does not accept a format",
	 "it must be ASCII, have a value for each %, and use only %d %i %u %x %c %s %p with l or ll"},
	{"*@(Unreleased reference|lead to reference leak)*",
	 "on some path it neither submits nor releases what it has acquired"},
	{"*R0 !read_ok*", "it returns no value", "return 1 to record the hit, or 0 to drop it"},
};

/* Whether LINE shows an instruction, as in "12: (79) r1 = ...", and which. */
static bool shows_instruction(const char *line, u64 *position)
{
	char *end;

	*position = strtoull(line, &end, 10);
	return isdigit((u8)*line) && text_after(end, ": (");
}

static bool shows_state(const char *line)
{
	return isdigit((u8)*line) || *line == ';' || text_after(line, "cur state") ||
	       text_after(line, "old state") || text_after(line, "from ") ||
	       text_after(line, "func#");
}

/* Finds the last instruction in LOG, and the words that follow it. */
static void read_log(const char *log, u64 *position, struct buffer *reason)
{
	const char *line = strstr(log, "\nprocessed ") ?: log + strlen(log);

	while (line > log && !(line[-1] == '\n' && shows_instruction(line, position)))
		line--;
	if (!shows_instruction(line, position))
		*position = 0;

	AUTO_FREE char *lines = xstrdup(line);
	int count = 0;

	for (char *rest = lines; (line = strsep(&rest, "\n")) && count < REASON_LINES_MAX;)
		if (*line && !shows_state(line) && !text_after(line, "processed ") &&
		    !text_after(line, "verification time"))
			buffer_printf(reason, "%s%s", count++ ? "; " : "", line);
	/* Some kernels leave out the newline between the instruction and their words. */
	if (!count)
		buffer_add_text(reason, lines);

	const char *named = strstr(buffer_text(reason), "at insn ")
				    ?: strstr(buffer_text(reason), "alloc_insn=");

	if (named)
		*position = strtoull(named + strcspn(named, "0123456789"), NULL, 10);
}

/* The last line of the scriptlet's own at or before an instruction. */
static const struct bpf_line_info *line_of(const struct routine *routine, const struct btf *btf,
					   u32 origin)
{
	const struct bpf_line_info *found = NULL;

	vector_each(line, &routine->lines)
		if (line->insn_off <= origin && BPF_LINE_INFO_LINE_NUM(line->line_col) &&
		    !strstr(btf__name_by_offset(btf, line->file_name_off) ?: "", BUILD_DIR_ALIAS))
			found = line;
	return found;
}

static const struct explanation *cause_of(const char *reason)
{
	for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
		if (!fnmatch(causes[i].pattern, reason, FNM_EXTMATCH))
			return &causes[i];
	return NULL;
}

static void show_log(const char *name, const char *log)
{
	size_t length = strlen(log);

	if (length > LOG_SHOWN_MAX)
		log_detail("the end of the verifier's log for %s:\n%s", name,
			   log + length - LOG_SHOWN_MAX);
	else
		log_detail("the verifier's log for %s:\n%s", name, log);
}

/* Where the instruction at POSITION comes from, then TEXT, then the source of that line. */
static void add_message(struct buffer *message, const struct refusal *refusal,
			const struct routine *routine, const struct btf *btf, const char *path,
			u64 position, const char *text)
{
	const struct bpf_line_info *line =
		position < refusal->origins.count
			? line_of(routine, btf, refusal->origins.items[position])
			: NULL;
	const char *file = line ? btf__name_by_offset(btf, line->file_name_off) : path;
	const char *source = line ? btf__name_by_offset(btf, line->line_off) : NULL;

	buffer_add_text(message, text_after(file, "./") ?: file);
	if (line)
		buffer_printf(message, ":%u", BPF_LINE_INFO_LINE_NUM(line->line_col));
	buffer_printf(message, ": %s refuses %s(): %s", refusal->log ? "the verifier" : "weir",
		      routine->name, text);
	if (source && *source) {
		source += strspn(source, " \t");
		buffer_printf(message, "\n    %.*s", (int)strcspn(source, "\r"), source);
	}
}

struct error *refusal_explain(struct error *error, const struct refusal *refusal,
			      const struct routine *routine, const struct btf *btf,
			      const char *path)
{
	SCOPED(buffer_deinit) struct buffer reason = {}, message = {};
	u64 position;

	if (refusal->has_timed_loop) {
		error_free(error);
		add_message(&message, refusal, routine, btf, path, refusal->loop_position,
			    "a loop may never end, and would stall the traced program");
		return error_hint(error_new("%s", buffer_text(&message)), LOOP_REMEDY);
	}
	if (!refusal->log || !text_after(error->message, "the verifier"))
		return error_prefix(error, "%s: %s()", path, routine->name);
	error_free(error);
	show_log(routine->name, refusal->log);
	read_log(refusal->log, &position, &reason);

	const struct explanation *cause = cause_of(buffer_text(&reason));

	add_message(&message, refusal, routine, btf, path, position,
		    cause ? cause->text : buffer_text(&reason));
	if (cause)
		buffer_printf(&message, "\nin its words: %s", buffer_text(&reason));
	error = error_new("%s", buffer_text(&message));
	if (cause && cause->hint)
		return error_hint(error, "%s; -v shows the verifier's log", cause->hint);
	return error_hint(error, "-v shows the verifier's log");
}
