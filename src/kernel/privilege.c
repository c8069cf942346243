#include "kernel/privilege.h"

#include "base/file.h"
#include "kernel/mount.h"
#include "kernel/release.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define ROOT_USER_NAMESPACE 0xeffffffdU /* its inode number is fixed */

bool privilege_has(int capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

struct error *privilege_require(void)
{
	struct stat namespace;

	if (!privilege_has(CAP_SYS_ADMIN) &&
	    !(privilege_has(CAP_BPF) && privilege_has(CAP_PERFMON)))
		return error_hint(error_new("permission denied: tracing needs root, or the "
					    "capabilities CAP_BPF and CAP_PERFMON"),
				  "run weir with sudo; --run-as keeps the command unprivileged");
	if (!stat("/proc/self/ns/user", &namespace) && namespace.st_ino != ROOT_USER_NAMESPACE)
		return error_hint(
			error_new("permission denied: root in a user namespace may not trace"),
			"run weir on the host, or in a privileged container");
	return NULL;
}

struct error *privilege_require_unlocked(void)
{
	AUTO_CLOSE int root = -1;
	AUTO(error_free)
	struct error *unknown =
		mount_open("securityfs", SECURITYFS_MAGIC, "/sys/kernel/security", &root);
	AUTO_FREE char *mode = unknown ? NULL : file_read_text("/proc/self/fd/%d/lockdown", root);

	if (!mode || !strstr(mode, "[confidentiality]"))
		return NULL;
	return error_hint(
		error_new("the kernel is in confidentiality lockdown, which forbids tracing"),
		"boot with lockdown=integrity or lockdown=none");
}

struct error *privilege_explain(struct error *error)
{
	struct rlimit files;

	if (!error)
		return NULL;
	switch (error->number) {
	case EMFILE:
		getrlimit(RLIMIT_NOFILE, &files);
		return error_hint(
			error,
			"weir has used all %llu descriptors that the hard limit allows; raise "
			"it, as in 'ulimit -n %llu'",
			(u64)files.rlim_cur, MAX(4 * (u64)files.rlim_cur, 1024));
	case ENOMEM:
		return error_hint(error, "try smaller rings, such as -m 64");
	case EINVAL:
	case E2BIG:
		return release_running() < RELEASE(6, 1, 0)
			       ? error_hint(error, "weir needs the features of Linux 6.1 or later")
			       : error;
	case EPERM:
	case EACCES: {
		AUTO(error_free)
		struct error *cause = privilege_require() ?: privilege_require_unlocked();

		if (cause)
			return error_hint(error, "%s; %s", cause->message, cause->hint);
		if (!privilege_has(CAP_SYS_ADMIN))
			return error_hint(error, "this needs more than CAP_BPF and CAP_PERFMON; "
						 "'weir doctor' says what works without root");
		return error_hint(error,
				  "a security policy (seccomp, SELinux, AppArmor) may forbid it; "
				  "see 'weir doctor'");
	}
	default:
		return error;
	}
}
