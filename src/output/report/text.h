/* What the parts of the text report share. */
#pragma once

#include "output/report/finding.h"
#include "output/report/report.h"

struct sheet {
	struct buffer *out;
	const struct report *report;
	const struct lexicon *lexicon;
	struct prose_style emphatic, plain;
	const char *bold, *normal;
	struct buffer prose; /* a sentence in the making */
};

/* After an empty line. The text is not escaped. */
void sheet_heading(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2);
/* The same for a name from the recording; the caller ends the line. */
void sheet_title(struct sheet *sheet, const char *name);
/* Renders `prose` and empties it, and ends the line. */
void sheet_say(struct sheet *sheet, const struct prose_style *style);
/* NAME, cut or padded to COLUMNS. */
void sheet_cell(struct sheet *sheet, const char *name, size_t columns);

void sheet_add_study(struct sheet *sheet, const struct study *study);
void sheet_add_suspects(struct sheet *sheet, const struct study *study);
void sheet_add_window(struct sheet *sheet, const struct kept_window *window);
