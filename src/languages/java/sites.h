/* The Java frames that one address in a compiled method stands for, with those that are inlined. */
#pragma once

#include "languages/java/hotspot.h"

struct java_site {
	bool is_exact; /* the VM describes this very address, as it does each call of a method */
	bool starts_virtual_thread;
	u32 count;
	u64 words[]; /* innermost first */
};

/* NULL if its methods are not certain. It lasts as long as BLOB. */
const struct java_site *java_site_at(struct hotspot *hotspot, struct code_blob *blob, u64 pc,
				     u64 time);
