/*
 * Where a recording goes: a name in a folder, or a stream such as a pipe or /dev/null. The path is
 * resolved once, without following a symbolic link of another user. A file is never opened by its
 * name: it is made as a draft, with mode 0600, and renamed into place. A later run with the same
 * output renames that file, so from then on it is found by its inode.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct destination {
	char *path; /* for messages */
	int stream; /* or -1, and then: */
	int folder;
	char *name;
	char *draft;	 /* the name of a draft that is not in place yet */
	ino_t published; /* the last draft that was put in place; its writer keeps it open */
};

/* PATH may be "-". Fails if nothing could be written there. Deinit it in any case. */
struct error *destination_init(struct destination *destination, const char *path);
/* Another way to the file that FROM has last published. Deinit it in any case. */
struct error *destination_copy(struct destination *destination, const struct destination *from);
/* Removes a draft that was not put in place. */
void destination_deinit(struct destination *destination);

/* The caller owns *FD, which it may read too unless it is a stream. */
struct error *destination_open_draft(struct destination *destination, int *fd);
void destination_discard_draft(struct destination *destination);
/* Puts the draft in place of what was there, which with KEEP_OLD becomes NAME.old. */
struct error *destination_publish(struct destination *destination, bool keep_old);
/* Puts the draft in place of the published file, whatever that is called by now. */
struct error *destination_replace(struct destination *destination);
/* What the published file is called by now. The caller frees it. */
char *destination_current_path(const struct destination *destination);

/* Appends SUFFIX to the published file's name. *ASIDE becomes a copy that goes by that name. */
struct error *destination_set_aside(const struct destination *destination, const char *suffix,
				    struct destination *aside);
/* Removes a file that was set aside. */
void destination_remove(struct destination *destination, const char *suffix);
