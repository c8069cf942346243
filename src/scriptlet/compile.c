/*
 * clang runs twice. The first run only preprocesses, with no kernel types at all, and shows which
 * names and files the scriptlet uses. The second compiles it with the declarations that it needs.
 */
#include "scriptlet/compile.h"

#include "base/cache.h"
#include "base/intern.h"
#include "base/log.h"
#include "base/text.h"
#include "scriptlet/build_dir.h"
#include "scriptlet/clang.h"
#include "scriptlet/inference.h"
#include "scriptlet/kernel_types.h"
#include "scriptlet/product.h"
#include "scriptlet/source.h"

#include <bpf/btf.h>
#include <sys/stat.h>

#define KERNEL_TYPES "include/weir/kernel_types.h"
#define STAND_INS_MAX 64

extern const struct embedded_file built_in_headers[];

struct job {
	const char *path;
	const struct compile_options *options;
	struct btf *btf;
	struct buffer source;
	string_vector command;
	struct build_dir build_dir;
	struct buffer said; /* by the latest run */
	struct product product;
};

static void job_deinit(struct job *job)
{
	buffer_deinit(&job->source);
	strings_deinit(&job->command);
	build_dir_deinit(&job->build_dir);
	buffer_deinit(&job->said);
	product_deinit(&job->product);
}

static u64 cache_key(struct job *job)
{
	SCOPED(buffer_deinit) struct buffer key = {};
	struct stat compiler = {};
	u32 btf_size;
	const void *btf = btf__raw_data(job->btf, &btf_size);

	stat(job->command.items[0], &compiler);
	buffer_printf(&key, WEIR_VERSION " %lld %lld %llx %s\n", (s64)compiler.st_size,
		      (s64)compiler.st_mtime, hash_bytes(btf, btf_size), job->path);
	vector_each(word, &job->command)
		buffer_add(&key, *word, strlen(*word) + 1);
	for (const struct embedded_file *header = built_in_headers; header->name; header++)
		buffer_add_value(&key, u64, hash_bytes(header->data, header->size));
	buffer_add(&key, job->source.data, job->source.size);
	return hash_bytes(key.data, key.size);
}

/* Whether LINE declares a helper that the scriptlet declares too, as classic programs do. */
static bool is_declared_again(const char *line, const struct names *names)
{
	const char *pointer = text_after(line, "static ") ? strstr(line, "(*") : NULL;

	if (!pointer || !text_ends_with(line, ";"))
		return false;
	pointer += strlen("(*");

	struct c_token name = token_next(&pointer);

	if (token_is(name, "const"))
		name = token_next(&pointer);
	return names_roles(names, name) & NAME_HELPER_AGAIN;
}

static struct error *write_headers(struct job *job, const struct names *names)
{
	for (const struct embedded_file *header = built_in_headers; header->name; header++) {
		AUTO_FREE char *name = xasprintf("include/%s", header->name);
		AUTO_FREE char *lines = xstrdup(header->data);
		SCOPED(buffer_deinit) struct buffer text = {};

		for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
			buffer_add_text(&text, is_declared_again(line, names) ? "" : line);
			buffer_add_char(&text, '\n');
		}
		TRY(build_dir_write(&job->build_dir, name, buffer_text(&text)));
	}
	return NULL;
}

/* clang compiles a copy, so that what it reads is what was hashed. */
static struct error *write_source(struct job *job)
{
	SCOPED(buffer_deinit) struct buffer copy = {};

	buffer_add_text(&copy, "#line 1 \"");
	text_escape(&copy, job->path, strlen(job->path), '"');
	buffer_printf(&copy, "\"\n%s\n", buffer_text(&job->source));
	return build_dir_write(&job->build_dir, "source/scriptlet.c", buffer_text(&copy));
}

static struct error *set_up(struct job *job)
{
	TRY(build_dir_init(&job->build_dir));

	const char *folder = job->build_dir.folder;

	vector_push(&job->command, xasprintf("-isystem%s/include", folder));
	vector_push(&job->command, xasprintf("-idirafter%s/stand-ins", folder));
	vector_push(&job->command, xasprintf("-ffile-prefix-map=%s=" BUILD_DIR_ALIAS, folder));
	vector_push(&job->command, xstrdup("--include=weir/prelude.h"));
	vector_push(&job->command, xasprintf("-o%s/output", folder));
	vector_push(&job->command, xasprintf("%s/source/scriptlet.c", folder));
	TRY(write_source(job));
	TRY(build_dir_write(&job->build_dir, KERNEL_TYPES, ""));
	return write_headers(job, &(struct names){});
}

static struct error *run_clang(struct job *job, const char *stage, bool *succeeded)
{
	vector_push(&job->command, xstrdup(stage));
	job->said.size = 0;

	struct error *error = run_tool(&job->command, &job->said, succeeded);

	free(job->command.items[--job->command.count]);
	return error;
}

static struct error *compile_error(struct job *job)
{
	SCOPED(buffer_deinit) struct buffer messages = {};

	clang_abridge(&messages, buffer_text(&job->said), job->build_dir.folder);

	struct error *error =
		error_new("cannot compile %s:\n%s", job->path, buffer_text(&messages));
	const char *remedy = clang_remedy(buffer_text(&messages));

	return remedy ? error_hint(error, "%s", remedy) : error;
}

/* The kernel header that clang has just failed to find, or NULL. */
static char *missing_kernel_header(struct job *job)
{
	const char *lead = "fatal error: '", *found = strstr(buffer_text(&job->said), lead);

	if (!found || !strstr(found, "' file not found"))
		return NULL;
	found += strlen(lead);

	struct c_token folder = {found, strcspn(found, "/'")};
	AUTO_FREE char *name = xstrndup(found, strcspn(found, "'"));

	if (!token_among(folder, "linux uapi asm asm-generic net trace") || strstr(name, ".."))
		return NULL;
	return TAKE(name);
}

/* A kernel header's types come from BTF. Its macros are there only if user space has them too. */
static struct error *write_stand_in(struct job *job, const char *header)
{
	const char *exported = text_after(header, "uapi/");
	AUTO_FREE char *name = xasprintf("stand-ins/%s", header);
	AUTO_FREE char *text = xasprintf("#include <%s>\n", exported ?: "vmlinux.h");

	log_detail("%s: the kernel's BTF stands in for <%s>", job->path, header);
	return build_dir_write(&job->build_dir, name, text);
}

static struct error *preprocess(struct job *job, struct buffer *text)
{
	for (int round = 0;; round++) {
		bool succeeded;

		TRY(run_clang(job, "-E", &succeeded));
		if (succeeded)
			return build_dir_read(&job->build_dir, "output", text);

		AUTO_FREE char *header = missing_kernel_header(job);

		if (!header || round == STAND_INS_MAX)
			return compile_error(job);
		TRY(write_stand_in(job, header));
	}
}

/* The file that a line marker such as `# 1 "a.h" 1` enters, or NULL. */
static char *entered_file(struct c_token marker)
{
	const char *at = marker.text + 1;

	if (!token_is(token_next(&at), "1"))
		return NULL;

	struct c_token quoted = token_next(&at);

	if (*quoted.text != '"' || !text_after(at, " 1"))
		return NULL;

	struct buffer path = {};

	for (const char *c = quoted.text + 1; c < quoted.text + quoted.length - 1; c++) {
		if (*c != '\\') {
			buffer_add_char(&path, *c);
		} else if (strspn(++c, "01234567") >= 3) {
			buffer_add_char(&path, (c[0] & 7) << 6 | (c[1] & 7) << 3 | (c[2] & 7));
			c += 2;
		} else {
			buffer_add_char(&path, *c == 't' ? '\t' : *c == 'n' ? '\n' : *c);
		}
	}
	return buffer_take(&path);
}

/* Each header counts, and so does the absence of any that would be found before it. */
static void note_inputs(struct job *job, const char *preprocessed)
{
	SCOPED(strings_deinit) string_vector folders = {};

	clang_own_folders(job->path, job->options, &folders);
	for (struct c_token token; (token = token_next(&preprocessed)).length;) {
		AUTO_FREE char *path = *token.text == '#' ? entered_file(token) : NULL;

		if (!path || *path == '<')
			continue;

		const char *built_in = text_after(path, job->build_dir.folder);

		if (!built_in)
			product_depend(&job->product, path);
		for (const char *tail = built_in ?: path; (tail = strchr(tail + 1, '/'));) {
			vector_each(folder, &folders) {
				AUTO_FREE char *rival = xasprintf("%s%s", *folder, tail);

				product_depend(&job->product, rival);
			}
		}
	}
}

/* Whether a line marker such as `# 7 "a.h" 2 3` leads to the system's headers or the kernel's. */
static bool leads_to_library(struct c_token marker)
{
	AUTO_FREE char *line = xstrndup(marker.text, strcspn(marker.text, "\n"));

	return strstr(strrchr(line, '"') ?: "", " 3") || strstr(line, "vmlinux");
}

/* BTF has only the types of globals, so each struct that could be a record's gets one. */
static void describe_own_structs(struct job *job, const char *preprocessed)
{
	struct c_token keyword = {""}, tag = {""};
	bool is_library = false;
	int depth = 0;

	for (struct c_token token; (token = token_next(&preprocessed)).length;) {
		if (*token.text == '#') {
			is_library = token.text[1] == ' ' ? leads_to_library(token) : is_library;
			continue;
		}
		if (token_is(token, "{") && !depth && !is_library && token_is(keyword, "struct") &&
		    token_is_word(tag))
			buffer_printf(&job->source, "\nstruct %.*s *" DESCRIBED_PREFIX "%.*s;",
				      (int)tag.length, tag.text, (int)tag.length, tag.text);
		depth += token_is(token, "{") - token_is(token, "}");
		keyword = tag;
		tag = token;
	}
}

static bool uses_any(const struct names *names, const char *words)
{
	for (struct c_token word; (word = token_next(&words)).length;)
		if (names_roles(names, word) & NAME_USED)
			return true;
	return false;
}

/* Only a whole vmlinux.h defines all of these, and weir's types could only clash with it. */
static bool has_own_kernel_types(const struct names *names)
{
	const char *tags = "task_struct pt_regs file_operations trace_entry";

	for (struct c_token tag; (tag = token_next(&tags)).length;)
		if (!(names_roles(names, tag) & NAME_TAG_DEFINED))
			return false;
	return true;
}

static struct error *build(struct job *job)
{
	SCOPED(buffer_deinit) struct buffer preprocessed = {}, types = {};
	SCOPED(names_deinit) struct names names = {};
	bool succeeded;

	TRY(set_up(job));
	TRY(preprocess(job, &preprocessed));
	note_inputs(job, buffer_text(&preprocessed));
	names_scan(&names, buffer_text(&preprocessed));
	if (uses_any(&names, "bpf_perf_event_output bpf_ringbuf_output bpf_ringbuf_reserve")) {
		describe_own_structs(job, buffer_text(&preprocessed));
		TRY(write_source(job));
	}
	if (!has_own_kernel_types(&names))
		TRY(kernel_types_write(job->btf, &names, &types));
	TRY(build_dir_write(&job->build_dir, KERNEL_TYPES, buffer_text(&types)));
	TRY(write_headers(job, &names));
	if (strstr(buffer_text(&job->source), "trace_printk"))
		clang_keep_calls_apart(&job->command);
	TRY(run_clang(job, "-c", &succeeded));
	/*
	 * Most atomics need this. It is not the rule, as older verifiers lose track of its bounds.
	 */
	if (!succeeded) {
		vector_push(&job->command, xstrdup("-mcpu=v3"));
		TRY(run_clang(job, "-c", &succeeded));
	}
	if (!succeeded)
		return compile_error(job);
	clang_abridge(&job->product.warnings, buffer_text(&job->said), job->build_dir.folder);
	return build_dir_read(&job->build_dir, "output", &job->product.object);
}

struct error *scriptlet_compile(struct kernel *kernel, const char *path,
				const struct compile_options *options, struct buffer *object)
{
	SCOPED(job_deinit) struct job job = {path, options};

	TRY(source_read(path, &job.source));
	vector_each(type, &options->structs)
		buffer_printf(&job.source, "\n\n%s *" DESCRIBED_PREFIX "%td;", *type,
			      type - options->structs.items);
	TRY(clang_command(path, options, &job.command));
	TRY(kernel_btf(kernel, &job.btf));

	AUTO_CLOSE int cache = cache_open();
	u64 key = cache_key(&job);

	if (product_fetch(cache, key, &job.product)) {
		log_detail("%s: found in the cache", path);
	} else {
		TRY(build(&job));
		product_store(cache, key, &job.product);
	}
	if (job.product.warnings.size)
		log_warning("from the compiler:\n%s", buffer_text(&job.product.warnings));
	buffer_add(object, job.product.object.data, job.product.object.size);
	return NULL;
}
