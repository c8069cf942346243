/*
 * Makes system calls, and at its end prints the line that weir trace must show for each.
 * In those, {*} stands for any text.
 */
#include "workload.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#define CALL(name, ...) syscall(SYS_##name, ##__VA_ARGS__)
#define EXPECT(format, ...) printf(format "\n", ##__VA_ARGS__)

static void files(void)
{
	char buffer[64];
	struct stat status;
	struct statx extended;

	CALL(openat, AT_FDCWD, "file", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
	EXPECT("openat(dfd: AT_FDCWD, filename: \"file\", flags: O_RDWR|O_CREAT|O_EXCL|O_CLOEXEC, mode: 0640) = 3");
	CALL(openat, AT_FDCWD, "\033[2J\xff\"é", O_RDONLY | O_DIRECTORY | 0x10000000, 0777);
	EXPECT("openat(dfd: AT_FDCWD, filename: \"\\x1b[2J\\xff\\\"é\", flags: O_RDONLY|O_DIRECTORY|0x10000000) = -1 ENOENT (No such file or directory)");
	CALL(openat2, 3, "x", &(struct open_how){O_PATH, 0, RESOLVE_BENEATH}, 24L);
	EXPECT("openat2(dfd: 3, filename: \"x\", how: {flags: O_RDONLY|O_PATH, mode: 0000, resolve: RESOLVE_BENEATH}, usize: 24) = -1 ENOTDIR (Not a directory)");
	CALL(write, 3, "0123456789abcdefghijklmnopqrstuvwxyz", 36L);
	EXPECT("write(fd: 3, buf: \"0123456789abcdefghijklmnopqrstuv\"..., count: 36) = 36");
	CALL(write, -1, (unsigned char[]){'a', 0xe2, 0x80, 0xae, 'b', 0xe2, 0x80, 0xa6}, 8L);
	EXPECT("write(fd: -1, buf: \"a\\xe2\\x80\\xaeb…\", count: 8) = -1 EBADF (Bad file descriptor)");
	CALL(lseek, 3, -4L, SEEK_END);
	EXPECT("lseek(fd: 3, offset: -4, whence: SEEK_END) = 32");
	CALL(read, 3, buffer, sizeof(buffer));
	EXPECT("read(fd: 3, buf: \"wxyz\", count: 64) = 4");
	CALL(read, -1, buffer, 1L);
	EXPECT("read(fd: -1, buf: %p, count: 1) = -1 EBADF (Bad file descriptor)", buffer);
	CALL(writev, 3, (struct iovec[]){{"a\0b", 3}, {NULL, 0}, {"\n", 1}}, 3L);
	EXPECT("writev(fd: 3, vec: [{iov_base: \"a\\x00b\", iov_len: 3}, {iov_base: \"\", iov_len: 0}, {iov_base: \"\\n\", iov_len: 1}], vlen: 3) = 4");
	CALL(preadv, 3, (struct iovec[]){{buffer, 2}, {buffer + 2, 9}}, 2L, 35L, 0L);
	EXPECT("preadv(fd: 3, vec: [{iov_base: \"za\", iov_len: 2}, {iov_base: \"\\x00b\\n\", iov_len: 9}], vlen: 2, pos_l: 35, pos_h: 0) = 5");
	CALL(utimensat, 3, NULL, (struct timespec[]){{0, UTIME_OMIT}, {77, 5}}, 0);
	EXPECT("utimensat(dfd: 3, filename: NULL, utimes: [{tv_sec: 0, tv_nsec: UTIME_OMIT}, {tv_sec: 77, tv_nsec: 5}], flags: 0) = 0");
	CALL(newfstatat, 3, "", &status, AT_EMPTY_PATH);
	EXPECT("newfstatat(dfd: 3, filename: \"\", statbuf: {st_ino: %lu, {*}st_mode: S_IFREG|0640, {*}st_uid: 0, st_gid: 0, st_size: 40, st_mtime: 77}, flag: AT_EMPTY_PATH) = 0",
	       status.st_ino);
	CALL(statx, AT_FDCWD, "file", 0, STATX_SIZE | STATX_MTIME, &extended);
	EXPECT("statx(dfd: AT_FDCWD, filename: \"file\", flags: AT_STATX_SYNC_AS_STAT, mask: STATX_MTIME|STATX_SIZE, buffer: {stx_mask: {*}, stx_nlink: 1, stx_uid: 0, stx_gid: 0, stx_mode: S_IFREG|0640, stx_ino: %lu, stx_size: 40, stx_mtime: 77}) = 0",
	       status.st_ino);
	CALL(symlinkat, "a/target/that/is/longer/than/the/string/limit", AT_FDCWD, "link");
	CALL(readlinkat, AT_FDCWD, "link", buffer, 64);
	EXPECT("readlinkat(dfd: AT_FDCWD, pathname: \"link\", buf: \"a/target/that/is/longer/than/the/string/limit\", bufsiz: 64) = 45");
	CALL(faccessat, AT_FDCWD, (char *)8, R_OK | X_OK);
	EXPECT("faccessat(dfd: AT_FDCWD, filename: <unreadable 0x8>, mode: R_OK|X_OK) = -1 EFAULT (Bad address)");
	CALL(mknodat, AT_FDCWD, "file", S_IFCHR | 0600, 0x103);
	EXPECT("mknodat(dfd: AT_FDCWD, filename: \"file\", mode: S_IFCHR|0600, dev: 1:3) = -1 EEXIST (File exists)");
}

static void commands(void)
{
	char name[16];
	int count;

	CALL(fcntl, 3, F_GETFD);
	EXPECT("fcntl(fd: 3, cmd: F_GETFD) = FD_CLOEXEC");
	CALL(fcntl, 3, F_SETFL, O_APPEND);
	EXPECT("fcntl(fd: 3, cmd: F_SETFL, arg: O_RDONLY|O_APPEND) = 0");
	CALL(fcntl, 3, F_GETLK, &(struct flock){F_WRLCK, SEEK_SET, 1, 2});
	EXPECT("fcntl(fd: 3, cmd: F_GETLK, arg: {l_type: F_WRLCK, l_whence: SEEK_SET, l_start: 1, l_len: 2, l_pid: 0} => {l_type: F_UNLCK, l_whence: SEEK_SET, l_start: 1, l_len: 2, l_pid: 0}) = 0");
	CALL(ioctl, 3, FIONREAD, &count);
	EXPECT("ioctl(fd: 3, cmd: FIONREAD, arg: 0) = 0");
	CALL(ioctl, -1, TIOCSWINSZ, &(struct winsize){24, 80});
	EXPECT("ioctl(fd: -1, cmd: TIOCSWINSZ, arg: {ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0}) = -1 EBADF (Bad file descriptor)");
	CALL(ioctl, -1, 0x1234, 7L);
	EXPECT("ioctl(fd: -1, cmd: 0x1234, arg: 0x7) = -1 EBADF (Bad file descriptor)");
	CALL(prctl, PR_GET_NAME, name, 0L, 0L, 0L);
	EXPECT("prctl(option: PR_GET_NAME, arg2: \"decoded_calls\", arg3: 0, arg4: 0, arg5: 0) = 0");
	CALL(futex, &count, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0, 10}, NULL, 0);
	EXPECT("futex(uaddr: %p, op: FUTEX_WAIT_PRIVATE, val: 0, utime: {tv_sec: 0, tv_nsec: 10}) = -1 ETIMEDOUT (Connection timed out)",
	       &count);
	CALL(futex, &count, FUTEX_WAKE_BITSET, 1, NULL, NULL, FUTEX_BITSET_MATCH_ANY);
	EXPECT("futex(uaddr: %p, op: FUTEX_WAKE_BITSET, val: 1, val3: FUTEX_BITSET_MATCH_ANY) = 0",
	       &count);
	syscall(9999, 1L, 2L, 3L, 4L, 5L, 6L);
	EXPECT("syscall_9999(arg1: 0x1, arg2: 0x2, arg3: 0x3, arg4: 0x4, arg5: 0x5, arg6: 0x6) = -1 ENOSYS (Function not implemented)");
}

/* No packet leaves: the calls with a network's address are given a bad descriptor. */
static void sockets(void)
{
	struct sockaddr_un local = {AF_UNIX, "socket"}, abstract = {AF_UNIX, "\0a\tb"};
	struct sockaddr_in four = {AF_INET, htons(8080), {htonl(INADDR_LOOPBACK)}};
	struct sockaddr_in6 six = {AF_INET6, htons(443), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
	socklen_t length = sizeof(local);
	int value;

	CALL(socket, AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	EXPECT("socket(family: AF_UNIX, type: SOCK_DGRAM|SOCK_NONBLOCK, protocol: 0) = 4");
	CALL(bind, 4, &local, length);
	EXPECT("bind(fd: 4, umyaddr: {sa_family: AF_UNIX, sun_path: \"socket\"}, addrlen: 110) = 0");
	CALL(getsockname, 4, &local, &length);
	EXPECT("getsockname(fd: 4, usockaddr: {sa_family: AF_UNIX, sun_path: \"socket\"}, usockaddr_len: 110 => 9) = 0");
	CALL(connect, -1, &abstract, 6);
	EXPECT("connect(fd: -1, uservaddr: {sa_family: AF_UNIX, sun_path: \"@a\\tb\"}, addrlen: 6) = -1 EBADF (Bad file descriptor)");
	CALL(connect, -1, &four, sizeof(four));
	EXPECT("connect(fd: -1, uservaddr: {sa_family: AF_INET, sin_port: 8080, sin_addr: \"127.0.0.1\"}, addrlen: 16) = -1 EBADF (Bad file descriptor)");
	CALL(sendto, -1, "x", 1L, MSG_NOSIGNAL, &six, sizeof(six));
	EXPECT("sendto(fd: -1, buff: \"x\", len: 1, flags: MSG_NOSIGNAL, addr: {sa_family: AF_INET6, sin6_port: 443, sin6_addr: \"::1\"}, addr_len: 28) = -1 EBADF (Bad file descriptor)");
	CALL(setsockopt, 4, SOL_SOCKET, SO_REUSEADDR, &(int){1}, 4);
	EXPECT("setsockopt(fd: 4, level: SOL_SOCKET, optname: SO_REUSEADDR, optval: 1, optlen: 4) = 0");
	CALL(getsockopt, 4, SOL_SOCKET, SO_TYPE, &value, &(int){4});
	EXPECT("getsockopt(fd: 4, level: SOL_SOCKET, optname: SO_TYPE, optval: 2, optlen: 4) = 0");
}

static void messages(void)
{
	struct sockaddr_un local = {AF_UNIX, "socket"};
	struct {
		struct cmsghdr header;
		int descriptors[2];
	} control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}, {3}};
	char buffer[16];
	struct iovec sent = {"hello", 5}, received = {buffer, sizeof(buffer)};
	struct mmsghdr several[2] = {{{&local, 9, &sent, 1}}, {{&local, 9, &sent, 1}}};

	CALL(sendmsg, 4, &(struct msghdr){&local, 9, &sent, 1, &control, sizeof(control)}, 0);
	EXPECT("sendmsg(fd: 4, msg: {msg_name: {sa_family: AF_UNIX, sun_path: \"socket\"}, msg_iov: [{iov_base: \"hello\", iov_len: 5}], msg_control: [{cmsg_level: SOL_SOCKET, cmsg_type: SCM_RIGHTS, cmsg_data: [3]}], msg_flags: 0}, flags: 0) = 5");
	CALL(recvmsg, 4, &(struct msghdr){NULL, 0, &received, 1, &control, sizeof(control)},
	     MSG_DONTWAIT);
	EXPECT("recvmsg(fd: 4, msg: {msg_name: NULL, msg_iov: [{iov_base: \"hello\", iov_len: 16}], msg_control: [{cmsg_level: SOL_SOCKET, cmsg_type: SCM_RIGHTS, cmsg_data: [5]}], msg_flags: 0}, flags: MSG_DONTWAIT) = 5");
	CALL(sendmmsg, 4, several, 2, 0);
	EXPECT("sendmmsg(fd: 4, mmsg: [{msg_name: {sa_family: AF_UNIX, sun_path: \"socket\"}, msg_iov: [{iov_base: \"hello\", iov_len: 5}], msg_flags: 0}, ...], vlen: 2, flags: 0) = 2");
	CALL(recvmmsg, 4, &(struct mmsghdr){{NULL, 0, &received, 1}}, 1, 0, NULL);
	EXPECT("recvmmsg(fd: 4, mmsg: [{msg_name: NULL, msg_iov: [{iov_base: \"hello\", iov_len: 16}], msg_flags: 0}], vlen: 1, flags: 0, timeout: NULL) = 1");

	/*
	 * These report more than they had room for, and what lies behind that room is not theirs.
	 */
	struct sockaddr_un sender = {AF_UNIX, "SECRET"};

	strcpy(buffer, "SECRET");
	CALL(recvfrom, 4, buffer, 2L, MSG_PEEK | MSG_TRUNC, &sender, &(int){4});
	EXPECT("recvfrom(fd: 4, ubuf: \"he\", size: 2, flags: MSG_PEEK|MSG_TRUNC, addr: {sa_family: AF_UNIX, sun_path: \"so\"}, addr_len: 4 => 9) = 5");
	CALL(recvmsg, 4, &(struct msghdr){&sender, 5, &received, 1}, 0);
	EXPECT("recvmsg(fd: 4, msg: {msg_name: {sa_family: AF_UNIX, sun_path: \"soc\"}, {*}, flags: 0) = 5");
}

static void waiting(void)
{
	unsigned long readable = 1 << 6, writable = 1 << 7, mask = 1 << (SIGINT - 1);
	struct epoll_event events[4];
	int ends[2];

	CALL(pipe2, ends, O_CLOEXEC);
	EXPECT("pipe2(fildes: [6, 7], flags: O_CLOEXEC) = 0");
	CALL(ppoll, (struct pollfd[]){{6, POLLIN}, {7, POLLOUT}}, 2, NULL, &mask, 8L);
	EXPECT("ppoll(ufds: [{fd: 6, events: POLLIN, revents: 0}, {fd: 7, events: POLLOUT, revents: POLLOUT}], nfds: 2, tsp: NULL, sigmask: [SIGINT], sigsetsize: 8) = 1");
	CALL(pselect6, 8, &readable, &writable, NULL, &(struct timespec){},
	     (long[]){(long)&mask, 8});
	EXPECT("pselect6(n: 8, inp: [6] => [], outp: [7], exp: NULL, tsp: {tv_sec: 0, tv_nsec: 0}, sig: [SIGINT]) = 1");
	CALL(epoll_create1, EPOLL_CLOEXEC);
	CALL(epoll_ctl, 8, EPOLL_CTL_ADD, 7,
	     &(struct epoll_event){EPOLLOUT | EPOLLET, {.u64 = 0xabc}});
	EXPECT("epoll_ctl(epfd: 8, op: EPOLL_CTL_ADD, fd: 7, event: {events: EPOLLOUT|EPOLLET, data: 0xabc}) = 0");
	CALL(epoll_pwait, 8, events, 4, -1, NULL, 8L);
	EXPECT("epoll_pwait(epfd: 8, events: [{events: EPOLLOUT, data: 0xabc}], maxevents: 4, timeout: -1, sigmask: NULL, sigsetsize: 8) = 1");
}

static void on_signal(int number)
{
}

static void signals(void)
{
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_NODEFER};
	unsigned long most = ~(1UL << (SIGALRM - 1) | 1UL << 33), old;
	struct timespec left;

	CALL(nanosleep, &(struct timespec){0, 1}, &left);
	EXPECT("nanosleep(rqtp: {tv_sec: 0, tv_nsec: 1}, rmtp: %p) = 0", &left);
	sigaddset(&action.sa_mask, SIGTERM);
	sigaction(SIGALRM, &action, NULL);
	EXPECT("rt_sigaction(sig: SIGALRM, act: {sa_handler: %p, sa_flags: {*}SA_NODEFER, sa_mask: [SIGTERM]}, oact: NULL, sigsetsize: 8) = 0",
	       on_signal);
	CALL(rt_sigprocmask, SIG_SETMASK, &most, NULL, 8L);
	CALL(rt_sigprocmask, SIG_BLOCK, NULL, &old, 8L);
	EXPECT("rt_sigprocmask(how: SIG_BLOCK, nset: NULL, oset: ~[SIGKILL SIGALRM SIGSTOP SIGRT_2], sigsetsize: 8) = 0");
	CALL(setitimer, ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 10000}}, NULL);
	EXPECT("setitimer(which: ITIMER_REAL, value: {it_interval: {tv_sec: 0, tv_usec: 20000}, it_value: {tv_sec: 0, tv_usec: 10000}}, ovalue: NULL) = 0");
	CALL(clock_nanosleep, CLOCK_MONOTONIC, 0, &(struct timespec){99, 0}, &left);
	EXPECT("clock_nanosleep(which_clock: CLOCK_MONOTONIC, flags: 0, rqtp: {tv_sec: 99, tv_nsec: 0}, rmtp: {tv_sec: %ld, tv_nsec: %ld}) = ? ERESTART_RESTARTBLOCK (Interrupted; resumes without a handler)",
	       left.tv_sec, left.tv_nsec);
	EXPECT("--- SIGALRM {si_code: SI_KERNEL} ---");
	alarm(0);
	kill(getpid(), SIGALRM);
	EXPECT("--- SIGALRM {si_code: SI_USER, si_pid: %d, si_uid: 0} ---", getpid());
}

static void processes(void)
{
	struct rlimit limit = {0, RLIM_INFINITY};
	struct utsname names;
	siginfo_t info;
	int status;

	CALL(prlimit64, 0, RLIMIT_CORE, &limit, NULL);
	EXPECT("prlimit64(pid: 0, resource: RLIMIT_CORE, new_rlim: {rlim_cur: 0, rlim_max: RLIM64_INFINITY}, old_rlim: NULL) = {*}");
	CALL(uname, &names);
	EXPECT("uname(name: {sysname: \"Linux\", nodename: \"%s\", release: \"%s\", machine: \"%s\"}) = 0",
	       names.nodename, names.release, names.machine);
	CALL(sched_setaffinity, -1, 8, &(long){5});
	EXPECT("sched_setaffinity(pid: -1, len: 8, user_mask_ptr: [0, 2]) = -1 ESRCH (No such process)");

	long address = CALL(mmap, NULL, 4096L, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);

	EXPECT("mmap(addr: NULL, len: 4096, prot: PROT_NONE, flags: MAP_PRIVATE|MAP_ANONYMOUS, fd: -1, off: 0) = %#lx",
	       address);
	CALL(execve, "/nothing", (char *[]){"one", "", "0123456789abcdefghijklmnopqrstuvw", NULL},
	     NULL);
	EXPECT("execve(filename: \"/nothing\", argv: [\"one\", \"\", \"0123456789abcdefghijklmnopqrstuv\"...], envp: NULL) = -1 ENOENT (No such file or directory)");

	long child = CALL(
		clone3,
		&(struct clone_args){CLONE_FS | CLONE_CLEAR_SIGHAND, .exit_signal = SIGCHLD}, 64L);

	if (!child)
		_exit(3);
	EXPECT("clone3(uargs: {flags: CLONE_FS|CLONE_CLEAR_SIGHAND, pidfd: NULL, child_tid: NULL, parent_tid: NULL, exit_signal: SIGCHLD, stack: NULL, stack_size: 0, tls: NULL}, size: 64) = %ld",
	       child);
	CALL(waitid, P_PID, child, &info, WEXITED | WNOWAIT, NULL);
	EXPECT("waitid(which: P_PID, upid: %ld, infop: {si_signo: SIGCHLD, si_code: CLD_EXITED, si_pid: %ld, si_uid: 0, si_status: 3}, options: WEXITED|WNOWAIT, ru: NULL) = 0",
	       child, child);
	CALL(wait4, -1, &status, 0, NULL);
	EXPECT("wait4(upid: -1, stat_addr: exited with 3, options: 0, ru: NULL) = %ld", child);
}

int main(void)
{
	static char output[1 << 16];

	setvbuf(stdout, output, _IOFBF, sizeof(output));
	CHECK(!mlockall(
		MCL_CURRENT)); /* a call that fails early would leave its strings unreadable */
	umask(0);
	files();
	commands();
	sockets();
	messages();
	waiting();
	signals();
	processes();
	EXPECT("exit_group(error_code: 0) = ?");
	EXPECT("+++ exited with 0 +++");
}
