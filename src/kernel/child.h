/* The command of a run: forked early, so that events can follow it, and held before its exec. */
#pragma once

#include "kernel/identity.h"

struct child {
	pid_t pid;   /* 0 if there is none */
	int channel; /* releases it, and brings back the reason if its exec fails */
	const char *name;
	bool is_released;
	bool has_ended;
	int status; /* then, as a shell reports it */
};

/* The error for a command that cannot be run because of the errno NUMBER. */
MUST_USE struct error *child_refusal(const char *name, int number);

/* Must come before any thread is started. IDENTITY may be NULL. ARGUMENTS is borrowed. */
struct error *child_init(struct child *child, const char *program, char **arguments,
			 const struct identity *identity);
/* One that was never released ends without having run. Any other is left alone. */
void child_deinit(struct child *child);

/* Returns once the command runs. */
struct error *child_release(struct child *child);
/* Whether it has ended, without waiting. */
bool child_poll(struct child *child);
