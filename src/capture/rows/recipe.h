/* What --by, --sum and --hist ask of one probe or window, and the code that fills a hit so. */
#pragma once

#include "codegen/emit.h"
#include "event/rows.h"
#include "probe/probe.h"
#include "probe/selector.h"
#include "protocols/protocols.h"

/* One expression, and its place in a struct row_hit. */
struct row_term {
	const char *text; /* borrowed */
	const char *option;
	u32 offset;
	u32 string_size; /* 0 for a number */
	bool is_at_end;	 /* of a window, as `retval` is */
};

struct row_recipe {
	const void *subject; /* the probe or the planned window */
	struct row_table *table;
	u32 number; /* of the table, from 1 */
	bool is_of_requests;
	u32 stacks;
	u32 key_size;
	u32 keys_max;
	VECTOR(struct row_term) terms;
};

/* END is the probe at a window's end, or NULL. RECIPE must be released in any case. */
struct error *row_recipe_init(struct row_recipe *recipe, const struct row_request *request,
			      const struct probe *probe, const struct probe *end);
void row_recipe_deinit(struct row_recipe *recipe);

/* The keys of a request, which only user space can read. */
struct request_key {
	u64 port;
	char protocol[16];
	char label[REQUEST_LABEL_MAX + 1];
};

/* As row_recipe_init(), for keys that are members of that struct. */
struct error *row_recipe_init_for_requests(struct row_recipe *recipe,
					   const struct row_request *request);
/* Counts a request in such a recipe's table. */
void row_recipe_add_request(const struct row_recipe *recipe, const struct request_key *request,
			    u64 duration);

/* Fills the SIZE bytes of the hit that SLOT_ARGUMENT points to, but for a window's end. */
void emit_row_hit(struct program *p, const struct row_recipe *recipe, const struct probe *probe,
		  u32 size);
/* Adds what is known only at the end. */
void emit_row_hit_end(struct program *p, const struct row_recipe *recipe,
		      const struct probe *probe);
