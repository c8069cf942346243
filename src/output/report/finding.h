/* The answer in words, as prose: the same for the terminal, for JSON and for the page. */
#pragma once

#include "analysis/study.h"
#include "output/report/story.h"

/* Why the slow windows were slow, or why that cannot be said. */
void finding_add_study(struct buffer *out, const struct study *study);
/* Where one window's time went; PARTS are its own. */
void finding_add_window(struct buffer *out, const struct analysis *analysis,
			const struct kept_window *window, const suspect_vector *parts);
/* For a recording without windows: what stands out in it, or why it may be empty. */
void finding_add_recording(struct buffer *out, const struct analysis *analysis);

/* The suspect or lead whose advice goes with the finding, or NULL. */
const struct suspect *finding_chief(const struct study *study);

/* Appends one string for each reason to doubt the recording. */
void finding_list_caveats(string_vector *caveats, const struct analysis *analysis);
