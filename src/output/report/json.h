/* The report as JSON, which is also most of the page's data. */
#pragma once

#include "output/report/report.h"

/* The stacks and functions that a page refers to by their place here. */
struct page_index {
	struct tallies stacks, functions;
};

struct json_report {
	struct json json;
	const struct report *report;
	const struct lexicon *lexicon;
	/*
	 * Only for a page. There a stack is a number and not a list of names, prose keeps its
	 * marks, lists are short, and steps have summaries.
	 */
	struct page_index *index;
	struct buffer prose;
};

/* Adds the report's members to an open object. */
void json_report_add(struct json_report *writer);
void json_report_add_study(struct json_report *writer, const struct study *study);
void json_report_add_window(struct json_report *writer, const char *key,
			    const struct kept_window *window, bool with_timeline);

void json_report_add_chain(struct json_report *writer, const struct step_chain *chain);
/* In no more than about PARTS spans. */
void json_report_add_path(struct json_report *writer, const struct kept_window *window,
			  size_t parts);

void json_report_add_stack(struct json_report *writer, const char *key, u32 stack);
void json_report_add_function(struct json_report *writer, const char *key, u32 function);
/* Only for a page. */
size_t json_report_function_number(struct json_report *writer, u32 function);
/* The members comm, pid and tid. */
void json_report_add_thread(struct json_report *writer, u32 number);
/* Renders `prose` and empties it. */
void json_report_say(struct json_report *writer, const char *key);
