#include "plan/syscalls.h"

struct syscall_request *request_syscalls(struct request *request)
{
	if (!request->syscalls)
		request->syscalls =
			NEW(struct syscall_request, .string_limit = STRING_LIMIT_DEFAULT);
	return request->syscalls;
}
