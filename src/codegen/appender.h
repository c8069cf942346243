/* Emits the code that appends trailers to the open record. */
#pragma once

#include "abi/ring.h"
#include "codegen/trailer.h"

/* An open record, with the verifier's view of how large it has grown. */
struct appender {
	struct program *p;
	const struct stream_writer *writer;
	u32 bound;
};

/* TO = the end of the record so far. Clobbers R5. */
void emit_end_address(struct appender *a, enum reg to, label skip);
/* TO = where the next trailer's words go. Clobbers R5. */
void emit_words_address(struct appender *a, enum reg to, label skip);
/* Adds register BYTES to the record's size. Clobbers R4 and R5. */
void emit_growth(struct program *p, enum reg bytes);
/* Writes the header of a trailer of SIZE bytes. Clobbers only R1 and R5. */
void emit_header(struct appender *a, enum trailer_kind kind, enum reg size, label skip);
/* Makes the SIZE bytes that have been written there part of the record. */
void emit_commit(struct appender *a, enum trailer_kind kind, enum reg size, label skip);
/* A trailer of one WORD. */
void emit_word(struct appender *a, enum trailer_kind kind, enum reg word, label skip);
