/* weir list: what can be probed, with its fields. */
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "kernel/procfs.h"
#include "output/json.h"
#include "probe/catalog.h"

#include <errno.h>

#define SPELLING_COLUMN_MAX 44

struct settings {
	bool json;
	u64 pid;
};

static const struct {
	const char *heading, *word;
} kinds[] = {
	[ENTRY_SAMPLER] = {"Samplers", "sampler"},
	[ENTRY_SYSCALL] = {"System calls", "syscall"},
	[ENTRY_TRACEPOINT] = {"Tracepoints", "tracepoint"},
	[ENTRY_KERNEL_FUNCTION] = {"Kernel functions", "kprobe"},
	[ENTRY_USER_FUNCTION] = {"Functions", "uprobe"},
	[ENTRY_MARKER] = {"USDT markers", "usdt"},
};

static void add_fields(struct buffer *out, const struct entry *entry)
{
	SCOPED(pool_deinit) struct pool texts = {};

	buffer_add_text(out, "  (");
	vector_each(field, &entry->fields)
		buffer_printf(out, "%s%s", field > entry->fields.items ? ", " : "",
			      field->name ? type_declare(&texts, field->type, field->name)
					  : field->type->name);
	if (entry->is_variadic)
		buffer_add_text(out, entry->fields.count ? ", ..." : "...");
	buffer_add_char(out, ')');
	if (entry->result)
		buffer_printf(out, " -> %s", entry->result->name);
}

static void add_line(struct buffer *out, const struct entry *entry, int width)
{
	SCOPED(buffer_deinit) struct buffer line = {};

	buffer_printf(&line, "  %-*s", entry->is_typed || entry->note ? width : 0, entry->spelling);
	if (entry->is_typed)
		add_fields(&line, entry);
	if (entry->note)
		buffer_printf(&line, entry->kind == ENTRY_SAMPLER ? "  %s" : "  [%s]", entry->note);
	text_escape(out, line.data, line.size, '\0');
	buffer_add_char(out, '\n');
}

static void add_table(struct buffer *out, const entry_vector *entries)
{
	size_t widths[ARRAY_SIZE(kinds)] = {};

	vector_each(entry, entries)
		widths[entry->kind] =
			MAX(widths[entry->kind], MIN(strlen(entry->spelling), SPELLING_COLUMN_MAX));
	vector_each(entry, entries) {
		if (entry == entries->items || entry->kind != entry[-1].kind)
			buffer_printf(out, "%s%s:\n", out->size ? "\n" : "",
				      kinds[entry->kind].heading);
		add_line(out, entry, (int)widths[entry->kind]);
	}
}

static void add_object(struct json *json, const struct entry *entry)
{
	json_begin_object(json, NULL);
	json_string(json, "kind", kinds[entry->kind].word);
	json_string(json, "name", entry->spelling);
	json_begin_array(json, "fields");
	vector_each(field, &entry->fields) {
		json_begin_object(json, NULL);
		json_string(json, "name", field->name);
		json_string(json, "type", field->type->name);
		json_end_object(json);
	}
	json_end_array(json);
	json_string(json, "returns", entry->result ? entry->result->name : NULL);
	json_string(json, "note", entry->note);
	json_end_object(json);
	json_end_line(json);
}

static struct error *print_entries(const entry_vector *entries, bool as_json)
{
	SCOPED(buffer_deinit) struct buffer out = {};
	struct json json = {&out};

	if (as_json)
		vector_each(entry, entries)
			add_object(&json, entry);
	else
		add_table(&out, entries);

	AUTO(error_free)
	struct error *error = file_write_all(STDOUT_FILENO, "standard output", out.data, out.size);

	return error && error->number != EPIPE ? TAKE(error) : NULL;
}

static struct error *run_list(void *given, char **operands, int *status)
{
	const struct settings *settings = given;
	const u32 pid = settings->pid;
	struct task_status task;

	if (operands[0] && operands[1])
		return error_hint(
			error_usage("list takes one pattern, and '%s' is a second", operands[1]),
			"put a glob in quotes, so that the shell leaves it alone");
	if (settings->pid && (pid != settings->pid || !procfs_status(pid, &task)))
		return error_new("there is no process %llu", settings->pid);

	const struct probe_target target = {.pids = &pid, .pid_count = !!pid};
	AUTO(kernel_free) struct kernel *kernel = kernel_new();
	AUTO(resolver_free) struct resolver *resolver = resolver_new(kernel, &target);
	SCOPED(entries_deinit) entry_vector entries = {};

	TRY(catalog_list(resolver, operands[0] ?: (pid ? "uprobe:$exe" : NULL), &entries));
	return print_entries(&entries, settings->json);
}

static const struct option options[] = {
	{'p', "pid", "PID",
	 "look for files as this process sees them; alone, list its program's functions",
	 set_positive, offsetof(struct settings, pid)},
	{0, "json", NULL, "print one JSON object for each probe", set_flag,
	 offsetof(struct settings, json)},
	{},
};

const struct command list_command = {
	.name = "list",
	.summary = "show events and probes, with their fields or arguments",
	.operands = "[PATTERN]",
	.examples = "# Samplers, system calls and tracepoints\n"
		    "weir list\n"
		    "# The scheduler's tracepoints\n"
		    "weir list 'sched:*'\n"
		    "# All that has vfs_write in its name, kernel functions included\n"
		    "weir list vfs_write\n"
		    "# Some functions of a library, and its USDT markers\n"
		    "weir list 'libc.so.6:pthread_mutex_*'\n"
		    "weir list usdt:libstdc++.so.6\n",
	.groups = (const struct option_group[]){{"Options", options}, {}},
	.settings_size = sizeof(struct settings),
	.run = run_list,
};
