/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * weir declares whichever of the running kernel's types a scriptlet uses before its first line.
 * All that is left to do is to tell libbpf's headers that they are there.
 */
#ifndef __VMLINUX_H__
#define __VMLINUX_H__
#endif
