#include "kernel/procfs.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define ROOT_PID_NAMESPACE 0xeffffffc /* its inode */

bool ids_have(const id_vector *ids, u32 id)
{
	vector_each(known, ids)
		if (*known == id)
			return true;
	return false;
}

struct error *procfs_require(void)
{
	char link[32] = "";

	if (readlink("/proc/self", link, sizeof(link) - 1) > 0 && atoi(link) == getpid())
		return NULL;
	return error_hint(error_new("/proc does not show the pid namespace that weir runs in"),
			  "mount it there: mount -t proc proc /proc");
}

bool procfs_has_root_ids(void)
{
	struct stat namespace;

	return !stat("/proc/self/ns/pid", &namespace) && namespace.st_ino == ROOT_PID_NAMESPACE;
}

static void add_numbered_entries(const char *path, id_vector *ids)
{
	AUTO(closedir) DIR *folder = opendir(path);

	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		if (isdigit((u8)entry->d_name[0]))
			vector_push(ids, strtoul(entry->d_name, NULL, 10));
}

/* Takes TEXT. A 0 stands for a task of another namespace. */
static void add_listed(char *text, id_vector *ids)
{
	for (char *at = text, *end; at; at = end) {
		u32 id = strtoul(at, &end, 10);

		if (end == at)
			break;
		if (id)
			vector_push(ids, id);
	}
	free(text);
}

void procfs_processes(id_vector *ids)
{
	add_numbered_entries("/proc", ids);
}

void procfs_threads(u32 pid, id_vector *ids)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/task", pid);

	add_numbered_entries(path, ids);
}

void procfs_children(u32 pid, id_vector *ids)
{
	SCOPED(vector_deinit) id_vector tasks = {};
	struct task_status status;

	if (!access("/proc/thread-self/children", F_OK)) {
		procfs_threads(pid, &tasks);
		vector_each(tid, &tasks)
			add_listed(file_read_text("/proc/%u/task/%u/children", pid, *tid), ids);
		return;
	}

	/* Without CONFIG_PROC_CHILDREN, only a child knows. */
	procfs_processes(&tasks);
	vector_each(other, &tasks)
		if (procfs_status(*other, &status) && status.parent == pid)
			vector_push(ids, *other);
}

void procfs_cgroup_processes(const char *path, id_vector *ids)
{
	AUTO(closedir) DIR *folder = opendir(path);

	add_listed(file_read_text("%s/cgroup.procs", path), ids);
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		if (entry->d_type != DT_DIR || text_is(entry->d_name, ".") ||
		    text_is(entry->d_name, ".."))
			continue;

		AUTO_FREE char *below = xasprintf("%s/%s", path, entry->d_name);

		procfs_cgroup_processes(below, ids);
	}
}

/* The kernel escapes newlines in the name, so a key cannot be forged there. */
static const char *value_of(const char *status, const char *key)
{
	const char *line = strstr(status, key);

	return line ? line + strlen(key) : "";
}

bool procfs_status(u32 tid, struct task_status *status)
{
	AUTO_FREE char *text = file_read_text("/proc/%u/task/%u/status", tid, tid);
	AUTO_FREE char *comm = text ? file_read_text("/proc/%u/task/%u/comm", tid, tid) : NULL;

	if (!comm)
		return false;
	*status = (struct task_status){
		.pid = strtoul(value_of(text, "\nTgid:\t"), NULL, 10),
		.parent = strtoul(value_of(text, "\nPPid:\t"), NULL, 10),
		.thread_count = strtoul(value_of(text, "\nThreads:\t"), NULL, 10),
		.is_zombie = *value_of(text, "\nState:\t") == 'Z',
	};
	snprintf(status->comm, sizeof(status->comm), "%s", comm);
	return true;
}

u32 procfs_living_thread(u32 pid)
{
	SCOPED(vector_deinit) id_vector threads = {};
	struct task_status status;

	if (procfs_status(pid, &status) && status.is_zombie)
		procfs_threads(pid, &threads);
	vector_each(tid, &threads)
		if (*tid != pid)
			return *tid;
	return pid;
}

static bool parse_mapping(char *line, struct mapping *mapping)
{
	char modes[5];
	int path_at = 0;
	u64 end;

	*mapping = (struct mapping){};
	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line, "%llx-%llx %4s %llx %x:%x %llu %n", &mapping->start, &end, modes,
		   &mapping->file_offset, &mapping->major, &mapping->minor, &mapping->inode,
		   &path_at) != 7)
		return false;
	mapping->size = end - mapping->start;
	mapping->path = line[path_at] ? line + path_at : "//anon";
	mapping->protection = (modes[0] == 'r' ? PROT_READ : 0) |
			      (modes[1] == 'w' ? PROT_WRITE : 0) |
			      (modes[2] == 'x' ? PROT_EXEC : 0);
	mapping->flags = modes[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	return true;
}

bool procfs_mappings(u32 tid, void (*visit)(void *context, u32 tid, struct mapping *mapping),
		     void *context)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/maps", tid), *line = NULL;
	AUTO(fclose) FILE *maps = fopen(path, "re");
	struct mapping mapping;
	size_t capacity = 0;
	bool has_any = false;

	while (maps && getline(&line, &capacity, maps) > 0) {
		if (parse_mapping(line, &mapping) && mapping.protection & PROT_EXEC) {
			visit(context, tid, &mapping);
			has_any = true;
		}
	}
	return has_any;
}
