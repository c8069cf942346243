/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* LINUX_VERSION_CODE is always defined, as the running kernel's. */
#pragma once

#ifndef KERNEL_VERSION
#define KERNEL_VERSION(major, minor, patch) \
	((major)*65536 + (minor)*256 + ((patch) < 255 ? (patch) : 255))
#endif
