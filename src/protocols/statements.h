/*
 * The labels of prepared statements, by connection and name. It holds the 32,768 that were last
 * prepared or looked up, and at most twice as many, in under 16 MB. Zeroed, it is empty.
 */
#pragma once

#include "base/intern.h"

#define STATEMENTS_PER_GENERATION 32768

/* The label of a statement that was prepared before weir looked. */
#define UNSEEN_STATEMENT "(prepared statement)"

struct statement_generation {
	struct table labels;
	struct interner texts;
};

struct statements {
	struct statement_generation young;
	struct statement_generation old;
};

void statements_deinit(struct statements *statements);

void statements_put(struct statements *statements, u64 connection, struct bytes name,
		    const char *label);
/* The label, valid until the next call, or UNSEEN_STATEMENT. */
const char *statements_get(struct statements *statements, u64 connection, struct bytes name);
