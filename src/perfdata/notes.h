/*
 * weir's own additions to perf.data, in records that perf skips. A note has a kind and a body,
 * which is spread over as many records as it needs. A reader skips the kinds that it does not know
 * and the end of a body that is longer than it expects, so adding to either needs no new version.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "event/recording.h"
#include "perfdata/layout.h"

#define FILE_FORMAT_VERSION 2

enum file_note {
	FILE_NOTE_NONE, /* padding, and what notes_gather says until a note is whole */
	FILE_NOTE_VERSION,
	FILE_NOTE_FORMAT,
	FILE_NOTE_HISTOGRAM,
	FILE_NOTE_TOTAL,
	FILE_NOTE_END,
	FILE_NOTE_FRAME,
};

/* What stands between the pipe header and the end of the file header. */
void notes_add_padding(struct buffer *out);
void notes_add_version(struct buffer *out);
/* STREAM has a format, of which this says all: its text for perf lacks enums and bit-fields. */
void notes_add_format(struct buffer *out, const struct stream *stream);
void notes_add_frame(struct buffer *out, u64 word, const struct typed_frame *frame);
void notes_add_results(struct buffer *out, const struct recording *recording);
void notes_add_end(struct buffer *out, bool cut_short);

/* Whether BYTES start with the record of a note. */
bool notes_begin_at(struct bytes bytes);
/* Appends RECORD's share of a note to BODY, and gives the note's kind with its last share. */
struct error *notes_gather(struct bytes record, struct buffer *body, enum file_note *kind);
struct error *notes_parse_format(struct cursor body, u64 *id, struct format **format);
/* Takes any other kind of note into RECORDING. */
struct error *notes_parse(struct cursor body, enum file_note kind, struct recording *recording);
