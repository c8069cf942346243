#include "kernel/child.h"

#include "kernel/limits.h"
#include "kernel/signals.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct error *child_refusal(const char *name, int number)
{
	struct error *error = number == ENOENT ? error_new("%s: command not found", name)
					       : error_errno(number, "cannot run %s", name);

	error->kind = number == ENOENT ? ERROR_COMMAND_NOT_FOUND : ERROR_COMMAND_NOT_RUNNABLE;
	return error;
}

static void report(int channel, int number)
{
	send(channel, &number, sizeof(number), MSG_NOSIGNAL);
}

/* 0 if the other side has nothing to report, or has gone. */
static int await_report(int channel)
{
	int number = 0;

	TEMP_FAILURE_RETRY(recv(channel, &number, sizeof(number), 0));
	return number;
}

static _Noreturn void wait_and_exec(int channel, const char *program, char **arguments,
				    const struct identity *identity)
{
	signals_restore();
	limits_restore();

	int refusal = identity ? identity_assume(identity) : 0;

	report(channel, refusal);
	if (!refusal && await_report(channel)) {
		execvp(program, arguments);
		report(channel, errno);
	}
	_exit(EXIT_FAILURE);
}

struct error *child_init(struct child *child, const char *program, char **arguments,
			 const struct identity *identity)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_errno(errno, "cannot make a socket pair");

	AUTO_CLOSE int ours = ends[0], theirs = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return error_errno(errno, "cannot start a process");
	if (!pid) {
		close(ours);
		wait_and_exec(theirs, program, arguments, identity);
	}
	close(TAKE_FD(theirs));
	*child = (struct child){pid, TAKE_FD(ours), arguments[0]};

	int refusal = await_report(child->channel);

	return refusal && identity
		       ? error_errno(refusal, "cannot become the user %s", identity->name)
		       : NULL;
}

void child_deinit(struct child *child)
{
	if (!child->pid)
		return;
	close(child->channel);
	if (!child->is_released && !child->has_ended)
		TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
	child->pid = 0;
}

struct error *child_release(struct child *child)
{
	report(child->channel, true);

	int refusal = await_report(child->channel);

	child->is_released = !refusal;
	if (refusal == ENOENT)
		return error_hint(child_refusal(child->name, refusal),
				  "the file exists, but the interpreter that it names does not");
	return refusal ? child_refusal(child->name, refusal) : NULL;
}

bool child_poll(struct child *child)
{
	int status;

	if (!child->has_ended && waitpid(child->pid, &status, WNOHANG) == child->pid) {
		child->has_ended = true;
		child->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	}
	return child->has_ended;
}
