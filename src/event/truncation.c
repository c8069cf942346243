#include "event/truncation.h"

const struct truncation_words truncations[CUT_COUNT] = {
	[CUT_AT_END_OF_COPY] =
		{"at the end of the stack's copy",
		 "--call-graph dwarf,49152 copies the most that weir can; deeper stacks "
		 "need frame pointers and -g."},
	[CUT_AT_CHAIN_LIMIT] = {"at the kernel's limit on frames",
				"--call-graph dwarf follows up to 1,024."},
	[CUT_AT_WALK_LIMIT] = {"at 1,024 frames", "No option follows more."},
	[CUT_WITHOUT_FRAME_POINTER] = {"in code without frame pointers",
				       "--call-graph dwarf gets through such code."},
	[CUT_WITHOUT_RULES] =
		{"in code without unwinding rules",
		 "Its debug file would help, or a build with -fno-omit-frame-pointer."},
	[CUT_IN_ANONYMOUS_CODE] =
		{"in anonymous memory",
		 "That code was generated, or remapped as for huge pages, so only "
		 "frame pointers lead through it."},
	[CUT_IN_UNKNOWN_CODE] =
		{"where no code is known to be mapped",
		 "That is so during an exec, and after records of mappings were lost."},
	[CUT_IN_PROBE] = {"in the kernel's stubs for user probes",
			  "That time is the cost of the probes themselves."},
	[CUT_ON_OTHER_STACK] =
		{"where they go on in another stack",
		 "Only the stack in use is copied, such as a coroutine's or a signal handler's."},
};

u64 truncation_word(struct typed_frames *frames, enum truncation cut)
{
	return typed_frame_add(frames, &(struct typed_frame){.symbol = TRUNCATED_FRAME,
							     .file = truncations[cut].cause,
							     .owner = OWNER_RUNTIME});
}
