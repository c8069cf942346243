/* What `weir why` takes from `weir report`. */
#pragma once

#include "analysis/study.h"
#include "cli/analyze.h"

struct window_id {
	bool is_set;
	u64 value;
};

struct report_settings {
	string_vector inputs;
	const char *html;
	bool json;
	bool is_short;	     /* the answer, without the tables */
	bool is_one_of_many; /* as a run goes on */
	struct window_id window;
	struct window_choice choice;
	string_vector sort;
	u64 top;
	struct symbolizer_options symbols;
};

struct error *report_check(const struct report_settings *settings);
/* Takes JOB, which has its inputs, to its end. */
struct error *report_run(const struct report_settings *settings, struct job *job);
