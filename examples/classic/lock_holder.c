/*
 * Who holds a file's lock during a benchmark's slow writes? This keeps the write system calls of
 * the benchmark alone, and every task's taking and releasing of that one file's lock.
 *
 *	truncate -s 16M FILE
 *	weir record -a -e examples/classic/lock_holder.c --set inode=$(stat -c %i FILE) -- \
 *		fio --name=w --ioengine=sync --rw=write --numjobs=4 --filename=FILE --size=16M
 */
#include <bpf.h>

const volatile u64 inode;
/* The benchmark is the process with this id, or if that is 0, each one with this name. */
const volatile u32 pid;
const volatile char name[16] = "fio";

bpf_map(the_lock, ARRAY, int, void *, 1);
bpf_map(waiting, HASH, u32, char, 4096);

static __always_inline int is_benchmark(void)
{
	struct bpf_task_info task = {};

	if (pid) {
		bpf_get_current_task_info(&task, sizeof(task.pid));
		return task.pid == pid;
	}
	bpf_get_current_task_info(&task, sizeof(task));
	for (int i = 0; i < sizeof(name); i++)
		if (task.comm[i] != name[i])
			return 0;
	return 1;
}

static __always_inline int is_the_lock(void *semaphore)
{
	void **lock = bpf_map_lookup_elem(&the_lock, &(int){0});

	return lock && *lock == semaphore;
}

int syscall_enter(write)(void *args)
{
	return is_benchmark();
}

int syscall_exit(write)(void *args)
{
	return is_benchmark();
}

SEC("find_lock=vfs_write file->f_inode file->f_inode->i_ino")
int find_lock(void *ctx, int err, struct inode *written, u64 number)
{
	void *lock = &written->i_rwsem;

	if (!err && number == inode)
		bpf_map_update_elem(&the_lock, &(int){0}, &lock, BPF_ANY);
	return 0;
}

SEC("wants_lock=down_write sem")
int wants_lock(void *ctx, int err, void *semaphore)
{
	u32 thread = bpf_get_current_pid_tgid();

	if (is_the_lock(semaphore))
		bpf_map_update_elem(&waiting, &thread, &(char){1}, BPF_ANY);
	return 0;
}

SEC("locked=down_write%return")
int locked(void *ctx)
{
	u32 thread = bpf_get_current_pid_tgid();

	return !bpf_map_delete_elem(&waiting, &thread);
}

SEC("unlocked=up_write sem")
int unlocked(void *ctx, int err, void *semaphore)
{
	return is_the_lock(semaphore);
}

license(GPL);
