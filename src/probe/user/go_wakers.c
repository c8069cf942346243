#include "probe/user/go_wakers.h"

#include "probe/user/machine_code.h"

/*
 * Each probe goes on a call, or on the branch of the stack check at a function's start. The
 * arguments are in their registers there, and the kernel emulates both instead of stepping.
 */
static const struct {
	const char *function, *callee, *deed;
} wakers[GO_PROBE_COUNT] = {
	[GO_PROBE_RELEASE] = {"runtime.semrelease1", "runtime.readyWithTime",
			      "releases a contended lock"},
	[GO_PROBE_SIGNAL] = {"sync.runtime_notifyListNotifyOne", "runtime.readyWithTime",
			     "signals a sync.Cond"},
	[GO_PROBE_BROADCAST] = {"sync.runtime_notifyListNotifyAll", "runtime.readyWithTime",
				"broadcasts on a sync.Cond"},
	[GO_PROBE_SEND] = {"runtime.send", .deed = "sends to a waiting goroutine"},
	[GO_PROBE_RECEIVE] = {"runtime.recv", .deed = "receives from a waiting goroutine"},
	[GO_PROBE_CLOSE] = {"runtime.closechan", .deed = "closes a channel"},
};

#define STACK_CHECK_MAX 4 /* instructions */

u64 go_waker_address(const struct elf_file *file, const struct go_table *table, enum go_probe probe)
{
	SCOPED(vector_deinit) instruction_vector code = {};
	struct go_function function, callee = {};

	if (!go_function_named(table, wakers[probe].function, &function) ||
	    (wakers[probe].callee && !go_function_named(table, wakers[probe].callee, &callee)))
		return 0;
	error_free(code_decode(file,
			       &(struct symbol){function.entry, function.name,
						.size = function.end - function.entry},
			       &code));
	vector_each(instruction, &code) {
		bool is_check = instruction->flow == FLOW_BRANCH &&
				instruction < code.items + STACK_CHECK_MAX &&
				!go_frame_size(table, &function, instruction->address);

		if (callee.entry
			    ? instruction->flow == FLOW_CALL && instruction->target == callee.entry
			    : is_check)
			return instruction->address;
	}
	return 0;
}

const char *go_waker_deed(enum go_probe probe)
{
	return wakers[probe].deed;
}
