#include "scriptlet/clang.h"

#include "base/text.h"
#include "kernel/cpus.h"
#include "scriptlet/build_dir.h"

#include <errno.h>
#include <libgen.h>
#include <sys/utsname.h>

#define CLANG_OLDEST 12 /* the first with all of CO-RE and atomics */
#define CLANG_NEWEST 30
#define NEWER_TYPES_REMEDY                                                                     \
	"weir declares this kernel's types; if the source was written for another's, put the " \
	"vmlinux.h that came with it beside it, or name its folder with --include-dir"

static const char *const usual_options[] = {
	"--target=bpf",
	"-O2",
	"-g",
	"-fdebug-compilation-dir=.",
	"-fno-stack-protector",
	/* Newer kernels have members such as `struct foo;`, which otherwise take no room. */
	"-fms-extensions",
	"-Wno-microsoft-anon-tag",
	"-Wuninitialized",
	"-Wno-pointer-sign",
	"-Wno-unused-value",
	"-Werror=implicit-function-declaration",
	"-ferror-limit=5",
	"-fno-color-diagnostics",
	"-fno-crash-diagnostics",
	"-nostdlibinc",
#if defined(__x86_64__)
	"-D__TARGET_ARCH_x86",
	"-D__x86_64__",
	"-idirafter/usr/include/x86_64-linux-gnu",
#elif defined(__aarch64__)
	"-D__TARGET_ARCH_arm64",
	"-D__aarch64__",
	"-idirafter/usr/include/aarch64-linux-gnu",
#endif
	"-idirafter/usr/include",
};

struct error *clang_find(const char *source_path, char **path)
{
	const char *chosen = getenv("WEIR_CLANG");

	if (chosen && *chosen) {
		*path = file_find_program(chosen);
	} else {
		*path = file_find_program("clang");
		for (int version = CLANG_NEWEST; !*path && version >= CLANG_OLDEST; version--) {
			AUTO_FREE char *name = xasprintf("clang-%d", version);

			*path = file_find_program(name);
		}
	}
	if (*path)
		return NULL;
	return error_hint(error_new("cannot compile %s: %s%s", source_path,
				    chosen && *chosen ? "WEIR_CLANG names no program: " : "",
				    chosen && *chosen ? chosen : "clang is not on PATH"),
			  "install clang, or run 'weir compile FILE.c -o FILE.o' on a machine that "
			  "has it and use the .o here");
}

static u32 kernel_version_code(void)
{
	struct utsname machine;
	u32 code = 0;

	uname(&machine);

	char *at = machine.release;

	for (int part = 0; part < 3; part++) {
		unsigned long number = strtoul(at, &at, 10);

		code = code << 8 | MIN(number, 255);
		at += *at == '.';
	}
	return code;
}

void clang_own_folders(const char *source_path, const struct compile_options *options,
		       string_vector *folders)
{
	AUTO_FREE char *copy = xstrdup(source_path);

	vector_push(folders, xstrdup(dirname(copy)));
	vector_each(folder, &options->include_folders)
		vector_push(folders, xstrdup(*folder));
}

struct error *clang_command(const char *source_path, const struct compile_options *options,
			    string_vector *command)
{
	SCOPED(strings_deinit) string_vector folders = {};
	char *program;
	u32 cpu_count;

	TRY(cpus_possible(&cpu_count));
	TRY(clang_find(source_path, &program));
	vector_push(command, program);
	for (size_t i = 0; i < ARRAY_SIZE(usual_options); i++)
		vector_push(command, xstrdup(usual_options[i]));
	vector_push(command, xasprintf("-D__NR_CPUS__=%u", cpu_count));
	vector_push(command, xasprintf("-DLINUX_VERSION_CODE=%u", kernel_version_code()));
	vector_each(define, &options->defines)
		vector_push(command, xasprintf("-D%s", *define));
	clang_own_folders(source_path, options, &folders);
	vector_each(folder, &folders)
		vector_push(command,
			    xasprintf(folder == folders.items ? "-iquote%s" : "-I%s", *folder));
	return NULL;
}

void clang_keep_calls_apart(string_vector *command)
{
	static const char *const options[] = {"-mllvm", "-sink-common-insts=false", "-mllvm",
					      "-enable-tail-merge=false"};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		vector_push(command, xstrdup(options[i]));
}

/* The code generator reports this by crashing, after a line that ends in the place. */
static bool add_signed_division(struct buffer *out, const char *line)
{
	const char *end = strstr(line, "Please convert to unsigned div");

	if (!end)
		return false;

	const char *place = memrchr(line, ' ', end - line) ?: line;

	place += *place == ' ';
	buffer_printf(out, "%.*s: error: signed division is not supported", (int)(end - place),
		      place);
	return true;
}

/* A note that leads nowhere, or only into weir's own headers. */
static bool is_idle_note(const char *line, const char *folder)
{
	return strstr(line, "note: ") &&
	       (text_after(line, folder) || *line == '<' || text_after(line, "note: ") ||
		text_ends_with(line, ":0:0"));
}

void clang_abridge(struct buffer *out, const char *said, const char *folder)
{
	AUTO_FREE char *lines = xstrdup(said);
	bool hiding = false;

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		const char *inside = text_after(line, folder);

		if (text_after(line, "PLEASE submit a bug report"))
			break;
		if (!*line || text_ends_with(line, " generated.") ||
		    (text_after(line, "In file included from ") && strstr(line, "<built-in>")))
			continue;
		/* The lines that quote the source share the fate of their remark. */
		if (strstr(line, "note: ") || strstr(line, "error: ") || strstr(line, "warning: "))
			hiding = is_idle_note(line, folder);
		if (hiding)
			continue;
		if (out->size)
			buffer_add_char(out, '\n');
		if (add_signed_division(out, line))
			break;
		buffer_printf(out, "%s%s", inside ? BUILD_DIR_ALIAS : "", inside ?: line);
	}
}

const char *clang_remedy(const char *messages)
{
	static const char *const remedies[][2] = {
		{"stack limit", STACK_REMEDY},
		{"signed division",
		 "cast the operands of / and % to an unsigned type, such as u64"},
		{"built-in function 'mem",
		 "BPF has no C library; copy large things with bpf_probe_read_kernel()"},
		{"no member named", NEWER_TYPES_REMEDY},
		{"incomplete definition of type", NEWER_TYPES_REMEDY},
		{"has incomplete type", NEWER_TYPES_REMEDY},
		{"' file not found", "--include-dir adds a folder of headers"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(remedies); i++)
		if (strstr(messages, remedies[i][0]))
			return remedies[i][1];
	return NULL;
}
