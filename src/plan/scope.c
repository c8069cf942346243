#include "plan/scope.h"

#include "base/units.h"
#include "kernel/identity.h"
#include "kernel/mount.h"

#include <linux/magic.h>
#include <sys/statfs.h>

static struct error *add_task(struct scope *scope, const char *word)
{
	bool is_process = scope->kind == SCOPE_PROCESSES;
	struct task_status status;
	u64 id;

	if (!is_process && !word[strspn(word, "t")])
		return error_hint(
			error_usage("-t takes the id of a thread"),
			"unlike in strace, times are always shown; --json has the clock's");
	TRY(error_prefix(parse_number(word, &id), "%s", is_process ? "-p" : "-t"));
	if (id > INT32_MAX || !procfs_status(id, &status) ||
	    (status.is_zombie && status.thread_count < 2))
		return error_new("there is no %s %llu", is_process ? "process" : "thread", id);
	if (status.pid == (u32)getpid())
		return error_usage("%llu is weir itself", id);
	if (is_process && status.pid != id)
		return error_hint(error_usage("%llu is a thread of the process %u", id, status.pid),
				  "use -t %llu for that thread alone, or -p %u for all of them", id,
				  status.pid);
	if (!ids_have(&scope->ids, id))
		vector_push(&scope->ids, id);
	return NULL;
}

/* Commas or spaces separate, so that the output of pgrep and pidof will do. */
static struct error *add_tasks(struct scope *scope, const char *list)
{
	AUTO_FREE char *words = xstrdup(list);

	for (char *rest = words, *word; (word = strsep(&rest, ", \n"));)
		if (*word)
			TRY(add_task(scope, word));
	return scope->ids.count ? NULL : error_usage("'%s' names no task", list);
}

static struct error *narrow_to_cpus(struct scope *scope, const char *list)
{
	u32 possible;

	TRY(cpus_parse(list, &scope->cpus));
	TRY(cpus_possible(&possible));
	for (u32 cpu = possible; cpu < CPUS_MAX; cpu++)
		if (cpus_has(&scope->cpus, cpu))
			return error_usage("there is no CPU %u: the last is %u", cpu, possible - 1);
	scope->has_cpus = true;
	return NULL;
}

static bool is_cgroup(const char *path)
{
	struct statfs status;

	return !statfs(path, &status) && status.f_type == CGROUP2_SUPER_MAGIC;
}

static struct error *narrow_to_cgroup(struct scope *scope, const char *name)
{
	AUTO_FREE char *root = NULL;

	TRY(mount_find_cgroups(&root));
	scope->cgroup = *name == '/' && is_cgroup(name)
				? xstrdup(name)
				: xasprintf("%s/%s", root, name + (*name == '/'));
	if (is_cgroup(scope->cgroup))
		return NULL;
	return error_hint(error_new("there is no cgroup '%s'", name),
			  "give the path of a folder under %s, whole or from there on", root);
}

static struct error *narrow_to_user(struct scope *scope, const char *name)
{
	AUTO(identity_free) struct identity *user = NULL;

	TRY(identity_find(name, &user));
	scope->has_uid = true;
	scope->uid = user->uid;
	return NULL;
}

static struct error *choose_kind(struct scope *scope, const struct request *request)
{
	if (request->all + !!request->pids + !!request->tids > 1)
		return error_usage("-a, -p and -t exclude each other");
	if (request->pids || request->tids)
		scope->kind = request->pids ? SCOPE_PROCESSES : SCOPE_THREADS;
	else if (!request->all && request->command[0])
		scope->kind = SCOPE_COMMAND;
	else if (request->all || request->cpus || request->cgroup || request->user)
		scope->kind = SCOPE_MACHINE;
	else
		return error_hint(
			error_usage("there is nothing to watch"),
			"give a command after --, or -p PID, or -a for the whole machine");
	return scope->kind == SCOPE_COMMAND ? NULL : procfs_require();
}

struct error *scope_init(struct scope *scope, const struct request *request)
{
	*scope = (struct scope){.no_inherit = request->no_inherit, .spared = &request->spared};
	TRY(choose_kind(scope, request));
	if (request->pids || request->tids)
		TRY(add_tasks(scope, request->pids ?: request->tids));
	if (request->cpus)
		TRY(narrow_to_cpus(scope, request->cpus));
	if (request->cgroup)
		TRY(narrow_to_cgroup(scope, request->cgroup));
	return request->user ? narrow_to_user(scope, request->user) : NULL;
}

void scope_deinit(struct scope *scope)
{
	vector_deinit(&scope->ids);
	free(scope->cgroup);
}
