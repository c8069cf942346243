/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Another name for the classic dialect's header. */
#include <bpf.h>
