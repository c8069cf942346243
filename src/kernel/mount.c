#include "kernel/mount.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <mntent.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

static int mount_detached(const char *type)
{
	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

struct error *mount_open(const char *type, long magic, const char *usual_path, int *root)
{
	struct statfs status;

	if (!statfs(usual_path, &status) && status.f_type == magic) {
		*root = open(usual_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		return *root < 0 ? error_errno(errno, "cannot open %s", usual_path) : NULL;
	}
	*root = mount_detached(type);
	if (*root >= 0)
		return NULL;
	if (errno == ENODEV)
		return error_new("this kernel has no %s", type);
	return error_hint(error_errno(errno, "%s is not mounted, and weir cannot mount it", type),
			  "as root, run: mount -t %s nodev %s", type, usual_path);
}

struct error *mount_find_cgroups(char **root)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");

	if (!mounts)
		return error_errno(errno, "cannot read /proc/self/mounts");
	*root = NULL;
	for (const struct mntent *entry; !*root && (entry = getmntent(mounts));)
		if (text_is(entry->mnt_type, "cgroup2"))
			*root = xstrdup(entry->mnt_dir);
	endmntent(mounts);
	return *root ? NULL
		     : error_hint(error_new("no version 2 cgroup hierarchy is mounted"),
				  "mount one: mount -t cgroup2 nodev /mnt");
}
