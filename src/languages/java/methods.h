/* Copies of what names a Java method, by the address of its Method and the time of a sample. */
#pragma once

#include "languages/java/layout.h"
#include "languages/lifetime.h"

#include <sys/uio.h>

#define WITNESSES_MAX 8

struct java_method {
	struct java_method *earlier; /* at the same address */
	struct lifetime lifetime;
	char *name, *file; /* no name if there was no method */
	u64 bytecode;
	u32 bytecode_size;
	struct buffer lines;
	struct table words; /* by bytecode offset */

	/* The memory that led to the name, which one system call can read again, and its hash. */
	struct iovec witnesses[WITNESSES_MAX];
	u32 witness_count;
	u64 testimony;
};

struct java_methods {
	const struct vm *vm;
	const struct hotspot_layout *layout;
	struct era unloadings; /* of classes, which is how methods are freed */
	struct table by_address;
	size_t memory; /* at JAVA_METHODS_MEMORY, no more are read */
};

#define JAVA_METHODS_MEMORY (16 * MIB)
#define BCI_UNKNOWN (-2)

void java_methods_init(struct java_methods *methods, const struct vm *vm,
		       const struct hotspot_layout *layout, u64 unloadings);
/* Frees the copies. More may be asked for afterwards. */
void java_methods_clear(struct java_methods *methods);

/* The method that was at ADDRESS at TIME, or NULL if that is not certain. */
struct java_method *java_method_at(struct java_methods *methods, u64 address, u64 time);
/* The word for a frame of METHOD. BCI is -1 at its entry. */
u64 java_method_word(struct java_methods *methods, struct java_method *method, s32 bci,
		     bool is_inlined);
