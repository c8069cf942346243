/* Helper threads, which take no signals. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/* Zeroed, it is not running. It must not move while it is. */
struct thread {
	pthread_t handle;
	void (*function)(void *argument);
	void *argument;
	size_t stack_size; /* may be set before the start, if a small one will not do */
};

struct error *thread_start(struct thread *thread, const char *name,
			   void (*function)(void *argument), void *argument);
/* Waits for it, if it was started. */
void thread_join(struct thread *thread);
