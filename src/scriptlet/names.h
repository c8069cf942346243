/*
 * Which names a scriptlet uses and which it defines, read from its preprocessed text.
 *
 * This is no parser. It errs towards "used", which costs only time, and whatever definition it
 * misses is left for the compiler to report as a clash.
 */
#pragma once

#include "base/table.h"
#include "scriptlet/tokens.h"

enum name_role {
	NAME_USED = 1 << 0, /* as an ordinary identifier */
	NAME_DEFINED = 1 << 1,
	NAME_TAG_USED = 1 << 2,
	NAME_TAG_DEFINED = 1 << 3,
	NAME_MEMBER_USED = 1 << 4,
	NAME_HELPER = 1 << 5, /* declared as `(*name)` */
	NAME_HELPER_AGAIN = 1 << 6,
};

struct names {
	struct table roles; /* by hash */
};

void names_scan(struct names *names, const char *preprocessed);
void names_deinit(struct names *names);

/* A mask of enum name_role. */
u32 names_roles(const struct names *names, struct c_token name);
