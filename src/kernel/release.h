/*
 * The upstream version that the running kernel is built from. Features are probed; this is only
 * for bugs that cannot be probed for without doing harm.
 */
#pragma once

#include "base/types.h"

#define RELEASE(major, minor, patch) ((major) << 24 | (minor) << 16 | (patch))

/*
 * From what `uname -r` and `uname -v` print, and Ubuntu's /proc/version_signature or NULL. Debian
 * and Ubuntu give the patch level only in the latter two. 0 if NAME holds no version.
 */
u32 release_parse(const char *name, const char *build, const char *signature);
u32 release_running(void);
