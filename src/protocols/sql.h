/* An SQL statement without its data: each literal is `?`, and comments are gone. */
#pragma once

#include "base/buffer.h"

/* The label of a request that is framed as a query but does not start like one. */
#define UNREADABLE_QUERY "(query)"

enum sql_dialect {
	SQL_POSTGRESQL,
	SQL_MYSQL,
};

/*
 * Appends the statement, and "..." if it IS_CUT or cannot be followed to its end. If TEXT does not
 * start with an SQL command, it appends nothing and returns false.
 */
bool sql_normalise(struct buffer *out, enum sql_dialect dialect, struct bytes text, bool is_cut);
