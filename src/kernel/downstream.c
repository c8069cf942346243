#include "kernel/downstream.h"

#include "base/file.h"
#include "base/text.h"

#include <limits.h>
#include <sys/stat.h>

/* Enough for a shell, sudo's two processes, timeout and the like. */
#define GENERATIONS_MAX 8

/* What a descriptor leads to, as /proc spells it; empty if it is not open. */
struct channel {
	char name[64];
};

static struct channel channel_of(u32 pid, int fd, bool *is_readable)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/fd/%d", pid, fd);
	struct channel channel = {};
	struct stat status;

	if (readlink(path, channel.name, sizeof(channel.name) - 1) > 0 && is_readable)
		*is_readable = !lstat(path, &status) && status.st_mode & S_IRUSR;
	return channel;
}

static bool is_far_end(u32 pid, int fd, const struct channel *channel)
{
	const char *terminal = text_after(channel->name, "/dev/pts/");
	bool is_readable = false;
	struct channel own = channel_of(pid, fd, &is_readable);

	if (!terminal)
		return is_readable && text_is(own.name, channel->name);
	if (!text_ends_with(own.name, "/ptmx"))
		return false;

	AUTO_FREE char *facts = file_read_text("/proc/%u/fdinfo/%d", pid, fd);
	const char *index = facts ? strstr(facts, "tty-index:") : NULL;

	return index && strtoul(strchr(index, ':') + 1, NULL, 10) == strtoul(terminal, NULL, 10);
}

static bool holds_far_end(u32 pid, const struct channel *channel)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/fd", pid);
	AUTO(closedir) DIR *descriptors = opendir(path);

	for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));)
		if (*entry->d_name != '.' && is_far_end(pid, atoi(entry->d_name), channel))
			return true;
	return false;
}

static bool writes_to(u32 pid, const struct channel *channel)
{
	return text_is(channel_of(pid, STDOUT_FILENO, NULL).name, channel->name) ||
	       text_is(channel_of(pid, STDERR_FILENO, NULL).name, channel->name);
}

static void follow(u32 writer, int fd, struct downstream *found);

static void add(u32 pid, bool is_stage, struct downstream *found)
{
	if (ids_have(&found->processes, pid))
		return;
	vector_push(&found->processes, pid);
	if (is_stage)
		vector_push(&found->stages, pid);
	follow(pid, STDOUT_FILENO, found);
}

/* Whoever made the channel is the nearest ancestor that does not write to it itself. */
static void follow(u32 writer, int fd, struct downstream *found)
{
	struct channel channel = channel_of(writer, fd, NULL);
	bool is_pipe = text_after(channel.name, "pipe:");
	struct task_status status;

	if (!is_pipe && !text_after(channel.name, "/dev/pts/"))
		return;
	for (int i = 0; i < GENERATIONS_MAX && procfs_status(writer, &status) && status.parent;
	     i++) {
		SCOPED(vector_deinit) id_vector siblings = {};

		writer = status.parent;
		if (is_pipe)
			procfs_children(writer, &siblings);
		vector_each(sibling, &siblings)
			if (is_far_end(*sibling, STDIN_FILENO, &channel))
				add(*sibling, true, found);
		if (holds_far_end(writer, &channel))
			add(writer, false, found);
		if (!writes_to(writer, &channel))
			return;
	}
}

void downstream_find(int fd, struct downstream *found)
{
	follow(getpid(), fd, found);
}
