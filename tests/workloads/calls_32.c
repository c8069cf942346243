/* System calls of a 32-bit program, whose numbers and structs are not those of a 64-bit one. */
#include "workload.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

int main(void)
{
	struct stat64 status;

	CHECK(!mlockall(
		MCL_CURRENT)); /* a call that fails early would leave its strings unreadable */
	syscall(SYS_writev, -1, (struct iovec[]){{"ab", 2}, {"c", 1}}, 2);
	syscall(SYS_nanosleep, &(struct timespec){0, 7}, NULL);
	syscall(SYS_stat64, "/proc/self/exe", &status);
	syscall(SYS_execve, "/nothing", (char *[]){"a", "b", NULL}, NULL);
	printf("%llu %lld\n", status.st_ino, status.st_size);
}
