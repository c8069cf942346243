#include "scriptlet/build_dir.h"

#include "scriptlet/source.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

struct error *build_dir_init(struct build_dir *build_dir)
{
	const char *chosen = getenv("TMPDIR");
	const char *parent = chosen && *chosen ? chosen : "/tmp";
	AUTO_FREE char *folder = xasprintf("%s/weir-XXXXXX", parent);

	if (!mkdtemp(folder))
		return error_hint(error_errno(errno, "cannot make a folder in %s", parent),
				  "set TMPDIR to a folder where the compiler may write");
	build_dir->folder = TAKE(folder);
	return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

void build_dir_deinit(struct build_dir *build_dir)
{
	if (build_dir->folder)
		nftw(build_dir->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	free(TAKE(build_dir->folder));
}

struct error *build_dir_write(const struct build_dir *build_dir, const char *name, const char *text)
{
	AUTO_FREE char *path = xasprintf("%s/%s", build_dir->folder, name);

	for (char *slash = path + strlen(build_dir->folder); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}

	/* Some file systems flush a file that is truncated and written again. */
	unlink(path);

	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return error_errno(errno, "cannot write %s", path);
	return file_write_all(fd, path, text, strlen(text));
}

struct error *build_dir_read(const struct build_dir *build_dir, const char *name,
			     struct buffer *contents)
{
	AUTO_FREE char *path = xasprintf("%s/%s", build_dir->folder, name);

	return file_read(path, SOURCE_MAX, contents);
}

static struct error *spawn(const string_vector *arguments, int output, pid_t *child)
{
	AUTO_FREE char **words = xcalloc(arguments->count + 1, sizeof(*words));
	posix_spawn_file_actions_t actions;

	memcpy(words, arguments->items, arguments->count * sizeof(*words));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

	int fault = posix_spawn(child, words[0], &actions, NULL, words, environ);

	posix_spawn_file_actions_destroy(&actions);
	return fault ? error_errno(fault, "cannot run %s", words[0]) : NULL;
}

struct error *run_tool(const string_vector *arguments, struct buffer *messages, bool *succeeded)
{
	const char *program = arguments->items[0];
	int ends[2], status = 0;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC))
		return error_errno(errno, "cannot run %s", program);

	AUTO_CLOSE int reading = ends[0];
	struct error *error = spawn(arguments, ends[1], &child);

	close(ends[1]);
	if (error)
		return error;
	error = file_read_fd(reading, "the compiler's messages", SOURCE_MAX, messages);
	close(TAKE_FD(reading));
	while (waitpid(child, &status, 0) < 0 && errno == EINTR)
		;
	*succeeded = !status;
	if (!error && WIFSIGNALED(status))
		return error_new("%s was killed: %s", program, strsignal(WTERMSIG(status)));
	return error;
}
