/* Has io_uring start a worker thread in the kernel, then waits for the test. */
#include "workload.h"

#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static void *map_part(int ring, off_t part)
{
	void *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);

	CHECK(memory != MAP_FAILED);
	return memory;
}

int main(void)
{
	struct io_uring_params parameters = {};
	int ring = syscall(SYS_io_uring_setup, 1, &parameters);
	char *queue = map_part(ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry = map_part(ring, IORING_OFF_SQES);

	*entry = (struct io_uring_sqe){.opcode = IORING_OP_FSYNC, .fd = open("/", O_RDONLY)};
	*(unsigned *)(queue + parameters.sq_off.tail) = 1;
	CHECK(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
	await_test();
}
