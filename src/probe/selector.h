/* One item of -e, split into its spelling and its /terms/ but not yet looked up. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum call_graph_mode {
	CALL_GRAPH_UNSET,
	CALL_GRAPH_NONE,
	CALL_GRAPH_FP,
	CALL_GRAPH_DWARF,
};

#define STACK_COPY_DEFAULT (32 * KIB)
#define STACK_COPY_MAX (48 * KIB)

struct call_graph {
	enum call_graph_mode mode;
	u32 copy_size; /* with dwarf: at most this many bytes of stack; 0 for the default */
};

/* "fp", "dwarf", "dwarf,16384", or "no". */
struct error *call_graph_parse(const char *text, struct call_graph *call_graph);

/* Zeroed, they change nothing. */
struct terms {
	char *name;
	u64 period;
	u64 frequency;
	struct call_graph call_graph;
	bool no_inherit;
	bool ungated;
	bool unscoped;
	string_vector maps; /* what follows each "map:" */
};

/* The options of `weir stat` that split a count into rows. */
struct row_request {
	string_vector keys;
	const char *sum, *histogram; /* each may be NULL */
	u64 top;
};

struct selector {
	char *spelling;
	struct terms terms;
	char *filter;		  /* from --filter, or NULL */
	string_vector fields;	  /* NAME=EXPR */
	struct row_request *rows; /* borrowed, or NULL */
	bool follows_comma;	  /* it continues the list of the item before it */
};

typedef VECTOR(struct selector) selector_vector;

/* Appends each of the comma-separated items of TEXT. */
struct error *selectors_parse(const char *text, selector_vector *selectors);
void selectors_deinit(selector_vector *selectors);
