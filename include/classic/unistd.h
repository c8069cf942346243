/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* getpid() in the classic dialect. */
#pragma once

#include <bpf.h>

/* As it always did, this gives the id of the thread. */
__weir_inline int getpid(void)
{
	return __weir_call_bare(WEIR_STUB_TASK_IDS, 0);
}
