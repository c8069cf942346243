/*
 * The stubs of weir's own programs. Unlike a scriptlet's, whose numbers they continue, they may
 * change with any release. bpf/stubs.h says what each does.
 */
#pragma once

enum private_stub {
	STUB_RUN_STATE = 24,
	STUB_IN_SCOPE,
	STUB_TASK_IN_SCOPE,
	STUB_CURRENT_IDS,
	STUB_TASK_TID,
	STUB_AREA,
	STUB_AREA_AT,
	STUB_CPU_AREA,
	STUB_HISTOGRAM_ADD,
	STUB_HISTOGRAM_COUNT,
	STUB_RECORD_OPEN,
	STUB_RECORD_CLOSE,
	STUB_RECORD_CANCEL,
	STUB_RECORD_LOSE,
	STUB_DOORBELL,
	STUB_SPLICE,
};

#define BUILTIN_SECTION "weir"
#define BUILTIN_CONFIG_SECTION ".rodata.config"
