/*
 * Writing a record. Every path from emit_record_open() must reach a close or a cancel, as an open
 * record holds back its ring. Between them SLOT_RECORD points to the struct record.
 */
#pragma once

#include "abi/ring.h"
#include "codegen/emit.h"

/* Where a format's field lies in a record. */
#define RECORD_FIELD(offset) ((s32)offsetof(struct record, ip) + (s32)(offset))

/*
 * Claims room for up to PAYLOAD_MAX bytes, which are not cleared, and leaves the record in R0 too.
 * If there is no room, tallies the record and jumps to LOST.
 */
void emit_record_open(struct program *p, const struct stream_writer *writer, u32 payload_max,
		      label lost);

/* Adds the stacks that WRITER asks for and hands the record over, with all of its payload. */
void emit_record_close(struct program *p, const struct stream_writer *writer, u32 payload_max);
/*
 * The same with only the first SIZE bytes of payload. The rest of the room goes back to the ring.
 */
void emit_record_close_short(struct program *p, const struct stream_writer *writer, enum reg size,
			     u32 payload_max);

/* Gives the record up without counting it. */
void emit_record_cancel(struct program *p, const struct stream_writer *writer);

/* Counts a record of WRITER as lost. */
void emit_tally(struct program *p, const struct stream_writer *writer);
/* Wakes the reader now. */
void emit_doorbell(struct program *p);
