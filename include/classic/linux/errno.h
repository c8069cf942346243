/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Where no kernel headers are installed, the errors that helpers return. */
#if __has_include_next(<linux/errno.h>)
#include_next <linux/errno.h>
#else
#define EPERM 1
#define ENOENT 2
#define ESRCH 3
#define EINTR 4
#define E2BIG 7
#define EAGAIN 11
#define ENOMEM 12
#define EACCES 13
#define EFAULT 14
#define EBUSY 16
#define EEXIST 17
#define EINVAL 22
#define ENOSPC 28
#define ENODATA 61
#endif
