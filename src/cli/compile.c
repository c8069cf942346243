#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/scriptlet_options.h"
#include "plan/scriptlet_request.h"
#include "scriptlet/object.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

struct settings {
	const char *output;
	struct scriptlet_request *request;
};

static const struct option options[] = {
	{'o', "output", "FILE", "the object to write (default: the source's name with .o)",
	 set_text, offsetof(struct settings, output)},
	COMPILER_OPTIONS(offsetof(struct settings, request)),
	{},
};

/* As a compiler does, this puts it in the current folder. */
static char *default_output(const char *source)
{
	const char *name = basename(source), *dot = strrchr(name, '.');

	return xasprintf("%.*s.o", (int)(dot ? dot - name : (ptrdiff_t)strlen(name)), name);
}

static struct error *check_loadable(const struct buffer *compiled)
{
	AUTO(scriptlet_object_free) struct scriptlet_object *object = NULL;
	struct buffer copy = {};

	buffer_add(&copy, compiled->data, compiled->size);
	return scriptlet_object_open(&copy, &object);
}

static struct error *write_object(const char *path, const char *source, const struct buffer *object)
{
	struct stat old, input;

	if (text_is(path, "-"))
		return file_write_all(STDOUT_FILENO, "standard output", object->data, object->size);
	if (!stat(path, &old) && !stat(source, &input) && old.st_dev == input.st_dev &&
	    old.st_ino == input.st_ino)
		return error_usage("the output %s is the source itself", path);

	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	if (fd < 0)
		return error_errno(errno, "cannot write %s", path);
	return file_write_all(fd, path, object->data, object->size);
}

static struct error *run(void *given, char **operands, int *status)
{
	const struct settings *settings = given;
	const char *source = operands[0];

	if (!source || operands[1])
		return error_hint(error_usage("compile takes one source file"),
				  "see 'weir compile --help'");

	AUTO(kernel_free) struct kernel *kernel = kernel_new();
	AUTO_FREE char *output = xstrdup(settings->output) ?: default_output(source);
	SCOPED(buffer_deinit) struct buffer object = {};

	TRY(scriptlet_compile(kernel, source,
			      settings->request ? &settings->request->compile
						: &(struct compile_options){},
			      &object));
	TRY(error_prefix(check_loadable(&object), "%s", source));
	return write_object(output, source, &object);
}

const struct command compile_command = {
	.name = "compile",
	.summary = "compile a scriptlet, for machines without clang",
	.operands = "FILE.c",
	.examples = "# An object runs on other kernels of the same architecture\n"
		    "weir compile /usr/share/doc/weir/examples/big_writes.c -o big_writes.o\n"
		    "weir record -e big_writes.o -- dd if=/dev/zero of=/dev/null bs=8k count=10\n",
	.groups = (const struct option_group[]){{"Options", options}, {}},
	.settings_size = sizeof(struct settings),
	.run = run,
};
