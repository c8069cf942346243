/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Programs expect the kernel's own struct pt_regs here, whose members differ from user space's. */
#include <vmlinux.h>
