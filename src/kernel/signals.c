#include "kernel/signals.h"

#include "base/clock.h"
#include "base/output.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#define TRIGGERS_MAX 256 /* that wait while the output is stalled */

static int descriptor = -1;
static atomic_int stop_request;
static atomic_bool from_terminal;
static atomic_ullong triggers[TRIGGERS_MAX];
static atomic_uint triggers_given;
static unsigned triggers_taken;

static void on_signal(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	if (number == SIGUSR2) {
		triggers[triggers_given % TRIGGERS_MAX] = clock_now();
		triggers_given++;
	} else if (number != SIGCHLD) {
		from_terminal = info->si_code == SI_KERNEL;
		stop_request = number;
		output_hurry();
	}
	eventfd_write(descriptor, 1);
	errno = saved_errno;
}

static const struct {
	int number;
	struct sigaction action;
} taken[] = {
	{SIGINT, {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}},
	{SIGTERM, {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}},
	{SIGHUP, {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}},
	{SIGUSR2, {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART}},
	{SIGCHLD, {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP}},
	{SIGPIPE, {.sa_handler = SIG_IGN}},
	{SIGXFSZ, {.sa_handler = SIG_IGN}},
};

static struct sigaction given_actions[ARRAY_SIZE(taken)];
static sigset_t given_mask;

struct error *signals_catch(void)
{
	sigset_t caught;

	if (descriptor >= 0)
		return NULL;
	descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (descriptor < 0)
		return error_errno(errno, "cannot make an eventfd");
	sigemptyset(&caught);
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++) {
		sigaction(taken[i].number, NULL, &given_actions[i]);
		/* Under nohup a recording is meant to outlive the terminal. */
		if (taken[i].number == SIGHUP && given_actions[i].sa_handler == SIG_IGN)
			continue;
		sigaction(taken[i].number, &taken[i].action, NULL);
		sigaddset(&caught, taken[i].number);
	}
	sigprocmask(SIG_UNBLOCK, &caught, &given_mask);
	return NULL;
}

void signals_restore(void)
{
	if (descriptor < 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		sigaction(taken[i].number, &given_actions[i], NULL);
	sigprocmask(SIG_SETMASK, &given_mask, NULL);
}

int signals_descriptor(void)
{
	return descriptor;
}

int signals_stop_request(void)
{
	return stop_request;
}

int signals_to_end_command(void)
{
	/* A shell starts what it puts in the background with SIGINT ignored. */
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		if (taken[i].number == stop_request && given_actions[i].sa_handler != SIG_IGN)
			return from_terminal ? 0 : stop_request;
	return SIGTERM;
}

u64 signals_take_trigger(void)
{
	unsigned given = triggers_given;

	triggers_taken = given - MIN(given - triggers_taken, TRIGGERS_MAX);
	return triggers_taken == given ? 0 : triggers[triggers_taken++ % TRIGGERS_MAX];
}
