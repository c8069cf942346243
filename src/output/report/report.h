/* What `weir report` says of an analysis: as text, as JSON or as a web page. */
#pragma once

#include "analysis/study.h"
#include "output/json.h"

struct report {
	const char *path; /* of the recording */
	const struct analysis *analysis;
	study_vector studies;
	struct window_choice choice;	  /* that they were made with */
	const struct kept_window *window; /* the one that was asked for, or NULL */
	size_t top;			  /* the length of a list; 0 leaves it to each */
	bool is_short;			  /* the text has the answer and no tables */
};

struct terminal {
	size_t width, height; /* 0 if the text goes elsewhere */
	bool has_bold;
};

void report_add_text(struct buffer *out, const struct report *report,
		     const struct terminal *terminal);
void report_add_json(struct buffer *out, const struct report *report);
void report_add_page(struct buffer *out, const struct report *report);

static inline size_t report_rows(const struct report *report, size_t usual, size_t available)
{
	return MIN(report->top ?: usual, available);
}
