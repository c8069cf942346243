#include "probe/user/binary.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/procfs.h"
#include "probe/user/debug_info.h"
#include "probe/user/loader.h"
#include "symbols/elf/go_table.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define DELETED " (deleted)"
#define FAMILY_SEARCHED_MAX 256

void binary_free(struct binary *binary)
{
	debug_info_free(binary->debug_info);
	elf_file_free(binary->file);
	free(binary->name);
	free(binary->link);
	free(binary);
}

struct debug_info *binary_debug_info(struct resolver *resolver, struct binary *binary)
{
	if (!binary->debug_info && elf_file_dwarf(binary->file))
		binary->debug_info = debug_info_new(&resolver->pool, binary->file);
	return binary->debug_info;
}

/* Whether the file defines or imports a symbol with one of these in its name. */
static bool mentions(const struct elf_file *file, const char *const *words)
{
	const Elf_Data *names =
		elf_section_data(elf_file_section(file, ".dynstr", NULL))
			?: elf_section_data(elf_file_section(file, ".strtab", NULL));

	for (; names && *words; words++)
		if (memmem(names->d_buf, names->d_size, *words, strlen(*words)))
			return true;
	return false;
}

static void classify(struct binary *binary)
{
	static const char *const throwers[] = {"__cxa_throw", "_Unwind_", "__gxx_personality",
					       NULL};
	static const char *const switchers[] = {"swapcontext", "setcontext",	"jump_fcontext",
						"co_switch",   "coro_transfer", "mco_resume",
						NULL};
	const struct elf_file *file = binary->file;

	binary->unwinds =
		elf_file_section(file, ".gcc_except_table", NULL) || mentions(file, throwers);
	if (file_is_go(file)) {
		binary->stack = STACK_GOROUTINE;
		if (binary->convention == &c_convention)
			binary->convention = &go_convention;
	} else if (mentions(file, switchers) &&
		   !mentions(file, (const char *[]){"gnu_get_libc_version", NULL})) {
		/* The C library offers coroutines to everybody, and runs none. */
		binary->stack = STACK_SWITCHED;
	}
}

static bool is_same_file(const char *path, const char *other)
{
	struct stat a, b;

	return !stat(path, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static struct error *binary_open(struct resolver *resolver, const char *path, const char *name,
				 struct binary **opened)
{
	AUTO(elf_file_free) struct elf_file *file = NULL;

	vector_each(known, &resolver->binaries) {
		if (is_same_file(path, (*known)->link)) {
			*opened = *known;
			return NULL;
		}
	}
	TRY(elf_file_open(path, &file));

	const struct convention *convention = convention_for(file->header.e_machine);

	if (!convention)
		return error_new("cannot probe %s: it is built for another processor", name);
	if (!file->segments.count)
		return error_new("cannot probe %s: it is neither a program nor a shared library",
				 name);
	*opened = NEW(struct binary, .name = xstrdup(name), .convention = convention,
		      .link = xasprintf("/proc/self/fd/%d", file->fd));
	(*opened)->file = TAKE(file);
	classify(*opened);
	vector_push(&resolver->binaries, *opened);
	return NULL;
}

static struct error *add_binary(struct resolver *resolver, const char *path, const char *name,
				binary_vector *found)
{
	struct binary *binary = NULL;

	TRY(binary_open(resolver, path, name, &binary));
	vector_each(known, found)
		if (*known == binary)
			return NULL;
	vector_push(found, binary);
	return NULL;
}

static char *read_link(const char *path)
{
	char target[PATH_MAX];
	ssize_t length = readlink(path, target, sizeof(target));

	return length > 0 ? xstrndup(target, length) : NULL;
}

static void strip_deleted(char *path)
{
	if (text_ends_with(path, DELETED))
		path[strlen(path) - strlen(DELETED)] = '\0';
}

/* PATH without symbolic links, followed as the process would follow them. NULL if it is absent. */
static char *canonical_path_for(u32 pid, const char *path)
{
	AUTO_FREE char *root_path = xasprintf("/proc/%u/root", pid);
	struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
	AUTO_CLOSE int root = open(root_path, O_PATH | O_CLOEXEC);
	AUTO_CLOSE int fd = syscall(SYS_openat2, root, path, &how, sizeof(how));
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);

	return read_link(link);
}

/*
 * MAPPED is a link of /proc to the very file that a process uses, which it knows as PATH. The path
 * is better where it still leads there, as debug files lie beside it.
 */
static struct error *add_used_file(struct resolver *resolver, u32 pid, const char *mapped,
				   const char *path, binary_vector *found)
{
	AUTO_FREE char *rooted = xasprintf("/proc/%u/root%s", pid, path);

	if (is_same_file(mapped, path))
		return add_binary(resolver, path, path, found);
	return add_binary(resolver,
			  is_same_file(mapped, rooted) || access(mapped, F_OK) ? rooted : mapped,
			  rooted, found);
}

struct mapped_search {
	struct resolver *resolver;
	const char *wanted; /* a whole path, or a file's name */
	binary_vector *found;
	bool is_mapped;
	struct error *error;
};

static void consider_mapping(void *context, u32 pid, struct mapping *mapping)
{
	struct mapped_search *search = context;
	AUTO_FREE char *path = xstrdup(mapping->path);

	strip_deleted(path);
	if (*path != '/' || !(text_is(path, search->wanted) || file_goes_by(path, search->wanted)))
		return;

	AUTO_FREE char *link = xasprintf("/proc/%u/map_files/%llx-%llx", pid, mapping->start,
					 mapping->start + mapping->size);

	search->is_mapped = true;
	search->error = error_first(
		search->error, add_used_file(search->resolver, pid, link, path, search->found));
}

/* A process in a container has its own file at a path, and any process may run a deleted one. */
static struct error *find_path_in_process(struct resolver *resolver, u32 pid, const char *path,
					  binary_vector *found)
{
	AUTO_FREE char *folder = getcwd(NULL, 0);
	AUTO_FREE char *absolute =
		*path == '/' ? xstrdup(path)
			     : xasprintf("%s/%s", folder ?: "", text_after(path, "./") ?: path);
	AUTO_FREE char *canonical = canonical_path_for(pid, absolute);
	AUTO_FREE char *rooted = xasprintf("/proc/%u/root%s", pid, canonical ?: absolute);
	struct mapped_search search = {resolver, canonical ?: absolute, found};

	procfs_mappings(pid, consider_mapping, &search);
	if (search.is_mapped || !canonical || access(rooted, F_OK))
		return search.error;
	if (is_same_file(rooted, path))
		return add_binary(resolver, path, path, found);
	return add_binary(resolver, rooted, rooted, found);
}

/* The process that -p names is often just the shell or the supervisor of the one that matters. */
static void find_family(const struct probe_target *target, id_vector *pids)
{
	for (size_t i = 0; i < target->pid_count; i++)
		vector_push(pids, target->pids[i]);
	for (size_t i = 0; i < MIN(pids->count, FAMILY_SEARCHED_MAX); i++)
		procfs_children(pids->items[i], pids);
	pids->count = MIN(pids->count, MAX(target->pid_count, FAMILY_SEARCHED_MAX));
	vector_each(pid, pids)
		*pid = procfs_living_thread(*pid);
}

static struct error *find_executables(struct resolver *resolver, binary_vector *found)
{
	const struct probe_target *target = resolver->target;

	for (size_t i = 0; i < target->pid_count; i++) {
		u32 tid = procfs_living_thread(target->pids[i]);
		AUTO_FREE char *link = xasprintf("/proc/%u/exe", tid);
		AUTO_FREE char *path = read_link(link);

		if (!path)
			continue;
		strip_deleted(path);
		TRY(add_used_file(resolver, tid, link, path, found));
	}
	if (found->count)
		return NULL;
	if (!target->program)
		return error_usage("$exe needs a command, -p or -t to stand for");
	return add_binary(resolver, target->program, target->program, found);
}

static struct error *find_by_name(struct resolver *resolver, const char *name, binary_vector *found)
{
	const struct probe_target *target = resolver->target;
	SCOPED(strings_deinit) string_vector paths = {};
	SCOPED(vector_deinit) id_vector pids = {};
	struct mapped_search search = {resolver, name, found};
	struct stat status;

	find_family(target, &pids);
	vector_each(pid, &pids)
		if (*pid != (u32)getpid())
			procfs_mappings(*pid, consider_mapping, &search);
	if (search.is_mapped)
		return search.error;
	if (target->program)
		loader_find_linked(target->program, name, &paths);
	if (!stat(name, &status) && S_ISREG(status.st_mode) &&
	    (!paths.count || strstr(name, ".so")))
		vector_push(&paths, xstrdup(name));
	if (!paths.count) {
		char *path = file_find_program(name) ?: loader_find_library(target->program, name);

		if (path)
			vector_push(&paths, path);
	}
	vector_each(path, &paths)
		TRY(add_binary(resolver, *path, *path, found));
	if (found->count)
		return NULL;

	struct error *error =
		error_usage("'%s' is no file here, on PATH or among the target's libraries", name);

	error->number = NO_SUCH_BINARY;
	return error;
}

struct error *binaries_find(struct resolver *resolver, const char *file, binary_vector *found)
{
	SCOPED(vector_deinit) id_vector pids = {};

	if (text_is(file, "$exe"))
		return find_executables(resolver, found);
	if (!strchr(file, '/'))
		return find_by_name(resolver, file, found);
	if (!text_after(file, "/proc/"))
		find_family(resolver->target, &pids);
	vector_each(pid, &pids)
		TRY(find_path_in_process(resolver, *pid, file, found));
	return found->count ? NULL : add_binary(resolver, file, file, found);
}

struct error *binaries_find_before_colon(struct resolver *resolver, const char *text,
					 binary_vector *found, const char **rest)
{
	const char *end = strchr(text, ':');

	if (!end || end == text || !end[1])
		return error_usage("'%s' should name a file, and after a colon what to probe in it",
				   text);
	for (const char *colon = end;
	     (colon = strchr(colon + 1, ':')) && colon - text < PATH_MAX;) {
		AUTO_FREE char *longer = xstrndup(text, colon - text);

		if (!access(longer, F_OK))
			end = colon;
	}

	AUTO_FREE char *file = xstrndup(text, end - text);

	*rest = end + 1;
	TRY(binaries_find(resolver, file, found));
	for (size_t i = 1; i < found->count && !text_is(file, "$exe"); i++)
		resolver_warn(resolver, "%s means both %s and %s, and both are probed", file,
			      found->items[0]->name, found->items[i]->name);
	return NULL;
}

struct error *probe_add_user_site(struct probe *probe, const struct binary *binary, u64 address,
				  struct site site)
{
	const struct convention *convention = binary->convention;

	site.hook = HOOK_UPROBE;
	site.is_link = kernel_has(probe->resolver->kernel, FEATURE_UPROBE_LINKS);
	site.target = binary->link;
	site.label = pool_printf(&probe->resolver->pool, "%s (0x%llx in %s)", probe->spelling,
				 address, binary->name);
	if (!elf_file_offset_of(binary->file, address, &site.offset))
		return error_hint(
			error_new("cannot probe %s: the file has no code there", site.label),
			"name the program itself, and not its debug file");
	log_detail("%s is at offset 0x%llx", site.label, site.offset);
	probe->is_user = true;
	probe_add_site(probe, &site);
	probe_set_value(probe, VALUE_FRAME, &type_address,
			convention_frame(convention, site.is_return));
	if (convention == &go_convention) {
		/* A goroutine starts with the two ends of its stack. */
		probe_set_value(probe, VALUE_GOROUTINE, &type_address,
				in_register(convention->goroutine));
		probe_set_value(probe, VALUE_STACK_TOP, &type_address,
				(struct value_location){LOCATION_MEMORY, convention->goroutine,
							sizeof(u64)});
	}
	return NULL;
}

bool probe_has_user_site(const struct probe *probe, const struct binary *binary, u64 address)
{
	u64 offset = 0;

	elf_file_offset_of(binary->file, address, &offset);
	vector_each(site, &probe->sites)
		if (site->offset == offset && text_is(site->target, binary->link))
			return true;
	return false;
}
