/*
 * What a recording says was mapped, and the search for that very file on this machine. A file at
 * the same path may have been rebuilt since, or the path may be a container's.
 */
#pragma once

#include "base/table.h"
#include "event/recording.h"
#include "symbols/elf/file.h"

enum object_kind {
	OBJECT_FILE,
	OBJECT_VDSO,
	OBJECT_ANONYMOUS, /* where a JIT puts its code */
	OBJECT_KERNEL,	  /* or a module */
};

/* How far the file saver has got with a file. */
enum object_copy {
	OBJECT_UNSAMPLED,
	OBJECT_SAMPLED, /* it was at its path, and needs a copy only if it is replaced */
	OBJECT_COPIED,
};

struct object {
	enum object_kind kind;
	char *path;
	struct build_id build_id;
	u32 major, minor;
	u64 inode;
	u64 identity; /* a hash of all that the mapping says of the file */

	/* Its latest mapping, by which a process that still runs can lead to the file. */
	u32 pid, parent_pid;
	u64 time, start, size, file_offset;
	u32 protection, flags;

	/* What was read from it, on first use. The object owns these. */
	struct unwind_table *unwind_table;
	struct object_names *names;
	enum object_copy copy;
	bool is_in_use; /* only for objects_unload() */
};

struct objects {
	const struct recording *recording;
	struct table by_identity;
	u64 now;     /* the time of the event in hand, which the owner keeps up to date */
	u64 unloads; /* with each, rules that were got from an unwinding table may have gone */
};

void objects_deinit(struct objects *objects);

/* The object of a mapping event: the same one for all mappings of one file. */
struct object *objects_add(struct objects *objects, const struct event *event, u32 parent_pid);

/* What was read from files that nothing maps any more is kept up to this, for their next run. */
#define UNUSED_OBJECTS_MEMORY (16 * MIB)

/* About how many bytes have been read from all of them. */
size_t objects_memory(const struct objects *objects);
/* Frees what was read from those that are not marked as in use, and clears the marks. */
void objects_unload(struct objects *objects);

/* Whether a mapping of that name has memory behind it, and no file that could be found again. */
bool path_is_anonymous(const char *path);

/* Whether the recording's paths and process ids can mean anything here. */
bool recording_is_local(const struct recording *recording);
/* Whether the recorded kernel has the running one's release. */
bool recording_has_this_release(const struct recording *recording);

/* Opens a file or a vDSO, without the network. The error says what was found in its place. */
struct error *object_open(const struct objects *objects, const struct object *object,
			  struct elf_file **file);
/* NULL, or a last resort for names: a file from debuginfod, or a debug file alone. */
struct elf_file *object_open_substitute(const struct object *object);
