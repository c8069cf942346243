/* Reaching the kernel's pseudo file systems whether or not they are mounted. */
#pragma once

#include "base/error.h"

/*
 * Opens the root of the file system TYPE: at USUAL_PATH if it is mounted there, else as a mount
 * that is attached nowhere, which nobody else sees and which ends with its descriptor.
 */
struct error *mount_open(const char *type, long magic, const char *usual_path, int *root);

/* Where the version 2 cgroup hierarchy is mounted. The caller frees *ROOT. */
struct error *mount_find_cgroups(char **root);
