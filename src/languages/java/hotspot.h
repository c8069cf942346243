/* One HotSpot VM, as the files of this folder share it. */
#pragma once

#include "languages/java/code_cache.h"
#include "languages/java/collector.h"
#include "languages/java/methods.h"

struct hotspot {
	struct vm vm;
	struct hotspot_exports exports;
	struct collector collector;
	u64 next_attempt, attempt_interval; /* at reading the layout */
	u64 next_clearing;

	/* Once the layout has a version. */
	struct hotspot_layout layout;
	struct code_cache code;
	struct java_methods methods;
	u64 call_stub_return;	   /* where Java code returns to the VM */
	bool keeps_frame_pointers; /* -XX:+PreserveFramePointer */
	bool has_advised_copies;
	bool describes_all_code; /* and not only safepoints: -XX:+DebugNonSafepoints */
};
