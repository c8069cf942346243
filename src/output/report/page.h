/* The data that only the web page has. */
#pragma once

#include "analysis/flame.h"
#include "output/report/json.h"

/* An object whose `nodes` are runs of depth, function and first value. See flame_merge(). */
void page_add_tree(struct json_report *writer, const char *kind, flame_stacks *stacks,
		   size_t limit);

/*
 * A study's windows one by one, so that the page can sum up any choice of them. Its tree has at
 * most NODES.
 */
void page_add_windows(struct json_report *writer, const struct study *study, size_t nodes);
