#include "base/thread.h"

#include <signal.h>

#define STACK_SIZE (256 * KIB)

static void *run(void *argument)
{
	struct thread *thread = argument;

	thread->function(thread->argument);
	return NULL;
}

struct error *thread_start(struct thread *thread, const char *name,
			   void (*function)(void *argument), void *argument)
{
	pthread_attr_t attributes;
	sigset_t all;

	thread->function = function;
	thread->argument = argument;
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, thread->stack_size ?: STACK_SIZE);
	pthread_attr_setsigmask_np(&attributes, &all);

	int failure = pthread_create(&thread->handle, &attributes, run, thread);

	pthread_attr_destroy(&attributes);
	if (failure) {
		thread->function = NULL;
		return error_errno(failure, "cannot start a thread");
	}
	pthread_setname_np(thread->handle, name);
	return NULL;
}

void thread_join(struct thread *thread)
{
	if (thread->function)
		pthread_join(thread->handle, NULL);
	thread->function = NULL;
}
