#include "kernel/identity.h"

#include "base/units.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/syscall.h>

struct error *identity_find(const char *name, struct identity **identity)
{
	u64 uid;
	AUTO(error_free) struct error *not_a_number = parse_number(name, &uid);
	bool is_number = !not_a_number && uid < (uid_t)-1;
	const struct passwd *user = getpwnam(name) ?: is_number ? getpwuid(uid) : NULL;

	if (!user && !is_number)
		return error_usage("there is no user '%s'", name);
	if (!user) {
		/* Containers run under numbers that this machine has no name for. */
		*identity = NEW(struct identity, .name = xstrdup(name), .home = xstrdup("/"),
				.uid = uid, .gid = uid);
		return NULL;
	}

	struct identity *found = *identity =
		NEW(struct identity, .name = xstrdup(user->pw_name), .home = xstrdup(user->pw_dir),
		    .uid = user->pw_uid, .gid = user->pw_gid,
		    .groups = xcalloc(NGROUPS_MAX, sizeof(gid_t)), .group_count = NGROUPS_MAX);

	if (getgrouplist(found->name, found->gid, found->groups, &found->group_count) < 0)
		found->group_count = NGROUPS_MAX;
	return NULL;
}

void identity_free(struct identity *identity)
{
	if (!identity)
		return;
	free(identity->name);
	free(identity->home);
	free(identity->groups);
	free(identity);
}

int identity_assume(const struct identity *identity)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	if (setgroups(identity->group_count, identity->groups) || setgid(identity->gid) ||
	    setuid(identity->uid))
		return errno;
	/* Leaving root drops the capabilities; leaving another user would keep them. */
	if (identity->uid && syscall(SYS_capset, &header, none))
		return errno;
	if (setenv("HOME", identity->home, 1) || setenv("USER", identity->name, 1) ||
	    setenv("LOGNAME", identity->name, 1))
		return errno;
	return 0;
}
