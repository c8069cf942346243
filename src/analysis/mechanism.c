#include "analysis/mechanism.h"

const struct mechanism_facts mechanisms[MECHANISM_COUNT] = {
	[MECHANISM_CODE] = {"code"},
	[MECHANISM_QUEUE] = {"queue", .is_anywhere = true},
	[MECHANISM_LOCK] = {"lock", .has_holder = true},
	[MECHANISM_GIL] = {"gil", .has_holder = true, .is_anywhere = true},
	[MECHANISM_GC] = {"gc", .is_anywhere = true},
	[MECHANISM_CHANNEL] = {"channel", .has_holder = true},
	[MECHANISM_PEER] = {"peer", .has_holder = true},
	[MECHANISM_IDLE] = {"idle"},
	[MECHANISM_SLEEP] = {"sleep"},
	[MECHANISM_CHILD] = {"child", .has_holder = true},
	[MECHANISM_DNS] = {"dns"},
	[MECHANISM_CPU_CONTENTION] = {"cpu-contention", .has_holder = true, .is_anywhere = true},
	[MECHANISM_CPU_QUOTA] = {"cpu-quota", .is_anywhere = true},
	[MECHANISM_STEAL] = {"steal", .is_anywhere = true},
	[MECHANISM_INTERRUPTS] = {"interrupts", .is_anywhere = true},
	[MECHANISM_DISK] = {"disk"},
	[MECHANISM_PAGE_FAULT] = {"page-fault"},
	[MECHANISM_MEMORY_PRESSURE] = {"memory-pressure", .is_anywhere = true},
	[MECHANISM_FORK] = {"fork"},
	[MECHANISM_MMAP_LOCK] = {"mmap-lock", .has_holder = true, .is_anywhere = true},
	[MECHANISM_RETRANSMIT] = {"retransmit"},
	[MECHANISM_DELAYED_ACK] = {"delayed-ack"},
	[MECHANISM_SLOW_READER] = {"slow-reader"},
	[MECHANISM_UNKNOWN] = {"unknown", .has_holder = true},
};

#define EITHER (SIGN_RUNNING | SIGN_BLOCKED)
#define KERNEL_WAIT (SIGN_KERNEL | SIGN_BLOCKED)
#define POLLING (SIGN_GENERAL | SIGN_SOCKET | SIGN_FOR_WORK)

#define PAGE_FAULTS "*_page_fault|do_mem_abort|handle_mm_fault"

/*
 * The first row that fits a stack decides, so the more particular come first. Compilers inline and
 * kernels rename, hence the many names. docs/mechanisms.md says the same in words.
 */
static const struct sign signs[] = {
	/* A softirq that a thread raises by sending runs under none of these. */
	{MECHANISM_INTERRUPTS, SIGN_KERNEL | SIGN_RUNNING, NULL,
	 "irq_exit_rcu|__irq_exit_rcu|irq_exit|common_interrupt|__common_interrupt|gic_handle_irq"},
	{MECHANISM_MEMORY_PRESSURE, SIGN_KERNEL | EITHER, "reclaim",
	 "try_to_free_mem_cgroup_pages|*mem_cgroup_handle_over_high|try_to_free_pages|"
	 "reclaim_throttle|node_reclaim|mem_cgroup_oom_synchronize"},
	{MECHANISM_MEMORY_PRESSURE, SIGN_KERNEL | EITHER, "compaction",
	 "try_to_compact_pages|__alloc_pages_direct_compact"},
	{MECHANISM_MMAP_LOCK, KERNEL_WAIT, NULL,
	 "rwsem_down_read_slowpath|rwsem_down_write_slowpath|__vma_start_write|__vma_enter_locked",
	 "lock_mm_and_find_vma|do_user_addr_fault|vm_mmap_pgoff|__vm_munmap|do_madvise|madvise_lock|"
	 "do_mprotect_pkey|*sys_brk|*sys_mremap|dup_mmap|__mm_populate"},
	{MECHANISM_CHILD, KERNEL_WAIT, NULL,
	 "do_wait|kernel_wait4|kernel_waitid|wait_for_vfork_done"},
	{MECHANISM_CHILD, KERNEL_WAIT, NULL, "wait_for_completion*", "kernel_clone"},
	{MECHANISM_CHILD, SIGN_BLOCKED, NULL, "Popen._wait|Popen._communicate"},
	{MECHANISM_UNKNOWN, KERNEL_WAIT | SIGN_STOPPED,
	 "stopped by a signal, a debugger or the freezer",
	 "do_signal_stop|ptrace_stop|do_freezer_trap|__refrigerator"},
	{MECHANISM_FORK, SIGN_KERNEL | EITHER, NULL, "copy_page_range|dup_mmap|dup_mm"},

	{MECHANISM_GIL, SIGN_BLOCKED, NULL, "[waiting for the GIL]|take_gil"},
	{MECHANISM_GC, EITHER, "asked for", "java.lang.System.gc|java.lang.Runtime.gc|runtime.GC"},
	{MECHANISM_GC, EITHER, NULL,
	 "[gc]|gc_collect_main|runtime.gcAssistAlloc*|runtime.gcBgMarkWorker*|runtime.gcStart*|"
	 "runtime.gcDrain*|runtime.gcWaitOnMark|runtime.stopTheWorld*|runtime.gcMarkTermination*|"
	 "SafepointSynchronize::block*|VM_GC_Operation::*|v8::internal::Heap::CollectGarbage*"},
	{MECHANISM_UNKNOWN, SIGN_BLOCKED | SIGN_SAYS_ALL,
	 "unseen, as its thread was idle and its goroutine was not followed",
	 "runtime.findrunnable|runtime.findRunnable|runtime.notesleep|runtime.notetsleep_internal"},
	{MECHANISM_DNS, SIGN_BLOCKED, NULL,
	 "getaddrinfo|getnameinfo|gethostbyname*|gethostbyaddr*|net.(*Resolver).lookup*|"
	 "net.(*Resolver).Lookup*|java.net.InetAddress.getAllByName*"},

	{MECHANISM_DISK, KERNEL_WAIT, "dirty throttling", "balance_dirty_pages*"},
	{MECHANISM_DISK, KERNEL_WAIT, "sync",
	 "vfs_fsync*|do_fsync|*sys_fsync|*sys_fdatasync|*_sync_file|sync_file_range|ksys_sync|"
	 "sync_filesystem|*sys_msync|file_write_and_wait_range"},
	{MECHANISM_DISK, KERNEL_WAIT, "journal",
	 "jbd2_log_wait_commit|wait_transaction_locked|wait_transaction_switching|start_this_handle|"
	 "do_get_write_access|xlog_wait_on_iclog|xlog_grant_head_wait"},
	{MECHANISM_PAGE_FAULT, KERNEL_WAIT, "swap", "do_swap_page|shmem_swapin_folio"},
	{MECHANISM_PAGE_FAULT, SIGN_KERNEL | SIGN_RUNNING, "a file or swap",
	 "filemap_fault|do_read_fault|do_swap_page"},
	{MECHANISM_PAGE_FAULT, SIGN_KERNEL | EITHER, NULL, PAGE_FAULTS},
	{MECHANISM_DISK, KERNEL_WAIT, "read", "io_schedule*|blk_io_schedule|folio_wait_bit*",
	 "vfs_read|vfs_readv|*_read_iter|filemap_read|filemap_get_pages|*_splice_read|iterate_dir|"
	 "path_lookupat|path_openat"},
	{MECHANISM_DISK, KERNEL_WAIT, "write",
	 "io_schedule*|blk_io_schedule|folio_wait_writeback|folio_wait_stable",
	 "vfs_write|vfs_writev|*_write_iter"},
	{MECHANISM_DISK, KERNEL_WAIT, "request",
	 "io_schedule*|blk_io_schedule|submit_bio_wait|rq_qos_wait|blk_mq_get_tag|"
	 "request_wait_answer|rpc_wait_bit_killable|p9_client_rpc|percpu_rwsem_wait"},

	{MECHANISM_LOCK, SIGN_BLOCKED, "a database lock",
	 "ProcSleep|WaitOnLock|LockAcquire*|XactLockTableWait|LockTuple|LockRelation*|"
	 "heap_acquire_tuplock|LWLockAcquire*|LWLockWaitForVar|lock_wait|lock_wait_suspend_thread*|"
	 "lock_wait(*|MDL_wait::timed_wait*|MDL_context::acquire_lock*"},
	/* SQLite polls for its locks. A stripped build has names for only these functions. */
	{MECHANISM_LOCK, SIGN_BLOCKED, "a database lock",
	 "sqlite3_step|sqlite3_prepare*|sqlite3_exec", "usleep|nanosleep"},
	{MECHANISM_SLEEP, SIGN_WAKING, NULL,
	 "context.WithDeadline.func2|context.WithDeadlineCause.func2"},
	{MECHANISM_SLEEP, SIGN_BLOCKED, NULL,
	 "pg_sleep|time.Sleep|java.lang.Thread.sleep*|JVM_Sleep*|Item_func_sleep::*"},
	{MECHANISM_UNKNOWN, SIGN_BLOCKED | SIGN_GENERAL | SIGN_FOR_WORK, NULL,
	 "java.util.concurrent.ThreadPoolExecutor.getTask|java.util.concurrent.ForkJoinPool.awaitWork"},
	{MECHANISM_LOCK, SIGN_BLOCKED | SIGN_GENERAL, "a lock or condition",
	 "java.util.concurrent.locks.AbstractQueuedSynchronizer$ConditionObject.await*|"
	 "java.lang.Object.wait*|sync.(*Cond).Wait|sync.(*WaitGroup).Wait"},
	{MECHANISM_LOCK, SIGN_BLOCKED, "a lock",
	 "ObjectMonitor::enter*|ObjectMonitor::EnterI*|"
	 "ObjectSynchronizer::enter*|java.util.concurrent.locks.AbstractQueuedSynchronizer.acquire*|"
	 "sync.(*Mutex).*|sync.(*RWMutex).*|internal/sync.(*Mutex).*|*::lock_contended|"
	 "*::read_contended|*::write_contended|*pthread_mutex_lock|*pthread_mutex_timedlock|"
	 "*pthread_mutex_clocklock*|*pthread_rwlock_rdlock|*pthread_rwlock_wrlock|"
	 "*pthread_rwlock_timed*|*pthread_rwlock_clock*"},
	{MECHANISM_PEER, SIGN_BLOCKED, "an HTTP reply", "runtime.selectgo",
	 "net/http.(*persistConn).roundTrip|net/http.(*http2ClientConn).RoundTrip|"
	 "net/http.(*http2ClientConn).roundTrip"},
	{MECHANISM_CHANNEL, SIGN_BLOCKED | SIGN_GENERAL, NULL,
	 "runtime.chanrecv*|runtime.chansend*|runtime.selectgo"},
	{MECHANISM_LOCK, KERNEL_WAIT, "a file lock",
	 "locks_lock_inode_wait|flock_lock_inode_wait|fcntl_setlk|do_lock_file_wait|*sys_flock"},
	{MECHANISM_LOCK, KERNEL_WAIT | SIGN_GENERAL, "a semaphore", "*do_semtimedop"},

	{MECHANISM_SLOW_READER, KERNEL_WAIT | SIGN_SOCKET, NULL,
	 "sk_stream_wait_memory|sock_alloc_send_pskb|unix_wait_for_peer"},
	{MECHANISM_PEER, KERNEL_WAIT, "room in a full pipe", "pipe_write|anon_pipe_write"},
	{MECHANISM_PEER, KERNEL_WAIT, NULL, "pipe_read|anon_pipe_read"},
	{MECHANISM_UNKNOWN, KERNEL_WAIT | SIGN_FOR_WORK, NULL, "inet_csk_accept|unix_accept"},
	{MECHANISM_PEER, KERNEL_WAIT | SIGN_SOCKET, NULL,
	 "sk_wait_data|tcp_recvmsg*|unix_stream_read_generic|unix_stream_data_wait|"
	 "__inet_stream_connect|__skb_wait_for_more_packets"},
	{MECHANISM_PEER, SIGN_BLOCKED | SIGN_SOCKET, NULL,
	 "internal/poll.runtime_pollWait|runtime.netpollblock"},
	{MECHANISM_PEER, SIGN_BLOCKED | POLLING | SIGN_LOOP, NULL, "BaseEventLoop._run_once",
	 "EpollSelector.select"},
	{MECHANISM_PEER, KERNEL_WAIT | POLLING, NULL,
	 "ep_poll|do_epoll_wait|do_sys_poll|do_poll|do_select|core_sys_select|io_cqring_wait|"
	 "*sys_io_uring_enter"},
	{MECHANISM_SLEEP, KERNEL_WAIT, NULL, "do_nanosleep|hrtimer_nanosleep"},
	{MECHANISM_LOCK, KERNEL_WAIT | SIGN_GENERAL, "a lock or condition",
	 "futex_wait*|__futex_wait|futex_do_wait|futex_lock_pi|do_futex"},
	{MECHANISM_LOCK, KERNEL_WAIT, "a lock of the kernel's",
	 "__mutex_lock*|rwsem_down_read_slowpath|rwsem_down_write_slowpath"},
};

_Static_assert(ARRAY_SIZE(signs) <= 64, "a row is a bit of a u64");

static bool name_fits(const char *name, size_t length, const char *pattern, size_t size)
{
	bool is_open_before = pattern[0] == '*', is_open_after = pattern[size - 1] == '*';

	pattern += is_open_before;
	size -= is_open_before + is_open_after;
	if (size > length || (!is_open_before && !is_open_after && size != length))
		return false;
	if (is_open_before && is_open_after)
		return memmem(name, length, pattern, size);
	return !memcmp(is_open_before ? name + length - size : name, pattern, size);
}

static bool name_is_among(const char *name, size_t length, const char *patterns)
{
	for (const char *end; patterns; patterns = *end ? end + 1 : NULL) {
		end = strchrnul(patterns, '|');
		if (name_fits(name, length, patterns, end - patterns))
			return true;
	}
	return false;
}

/* The rows in which a function, or any of a stack, is named. */
struct rows {
	u64 in_frames, in_under;
};

static struct rows rows_naming(const struct function *function)
{
	bool is_kernel = function->layer == LAYER_KERNEL;
	/* Without what a compiler adds to a copy, such as ".isra.0". */
	size_t length = strcspn(function->name, is_kernel ? "." : "");
	struct rows rows = {};

	for (size_t row = 0; row < ARRAY_SIZE(signs); row++) {
		if (is_kernel != !!(signs[row].traits & SIGN_KERNEL))
			continue;
		rows.in_frames |= (u64)name_is_among(function->name, length, signs[row].frames)
				  << row;
		rows.in_under |= (u64)name_is_among(function->name, length, signs[row].under)
				 << row;
	}
	return rows;
}

static const struct sign *first_fitting(struct rows rows, enum sign_trait trait)
{
	for (u64 left = rows.in_frames; left; left &= left - 1) {
		int row = __builtin_ctzll(left);

		if (signs[row].traits & trait && (!signs[row].under || rows.in_under >> row & 1))
			return &signs[row];
	}
	return NULL;
}

static struct stack_signs read_stack(const struct lexicon *lexicon, u32 stack,
				     const struct rows *named)
{
	struct chain chain = lexicon_stack(lexicon, stack);
	struct rows rows = {};

	for (size_t place = 0; place < chain.count; place++) {
		rows.in_frames |= named[chain.functions[place]].in_frames;
		rows.in_under |= named[chain.functions[place]].in_under;
	}

	struct stack_signs reading = {
		first_fitting(rows, SIGN_RUNNING), first_fitting(rows, SIGN_BLOCKED),
		first_fitting(rows, SIGN_WAKING), lexicon_site(lexicon, stack)};

	for (size_t place = chain.count; reading.blocked && place--;) {
		u32 function = chain.functions[place];

		if (named[function].in_frames >> (reading.blocked - signs) & 1) {
			if (reading.blocked->traits & SIGN_LOOP)
				reading.waiter = function;
			break;
		}
		if (lexicon_is_blamable(lexicon, function))
			reading.waiter = function;
	}
	return reading;
}

struct stack_signs *signs_read(const struct lexicon *lexicon)
{
	size_t functions = lexicon_function_count(lexicon), stacks = lexicon_stack_count(lexicon);
	AUTO_FREE struct rows *named = xcalloc(functions, sizeof(*named));
	struct stack_signs *readings = xcalloc(stacks, sizeof(*readings));

	for (u32 function = 0; function < functions; function++)
		named[function] = rows_naming(lexicon_function(lexicon, function));
	for (u32 stack = 0; stack < stacks; stack++)
		readings[stack] = read_stack(lexicon, stack, named);
	return readings;
}
