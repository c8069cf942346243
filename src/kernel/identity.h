/* A user of this machine, for -u and --run-as. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct identity {
	char *name;
	char *home;
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	int group_count;
};

/* NAME may be a number. */
struct error *identity_find(const char *name, struct identity **identity);
void identity_free(struct identity *identity);
DEFINE_AUTO(struct identity *, identity_free)

/* Becomes that user for good. Returns 0 or an errno. */
int identity_assume(const struct identity *identity);
