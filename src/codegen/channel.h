/*
 * Writing to a channel. Each of these leaves in R0 what the scriptlet's call returns, and counts
 * a record that it cannot write. Where a size is not known it takes a slot: SLOT_FIRST_FREE.
 */
#pragma once

#include "codegen/emit.h"
#include "codegen/routine.h"

/* Copies SIZE bytes from DATA. They are KNOWN, or else lie on the stack or in at most LARGEST. */
void emit_channel_write(struct program *p, const struct channel_sender *sender, enum reg data,
			enum reg size, const struct known *known, u32 largest);

/* The same for a record of WEIR_CHANNEL that the verifier lets be read by whole, aligned words. */
void emit_channel_write_words(struct program *p, const struct channel_sender *sender,
			      enum reg data);

/* Where the format and the values of a text are. */
enum print_source {
	PRINT_FROM_ARRAY, /* SLOT_ARGUMENT points to the format's address, then COUNT values */
	PRINT_FROM_SLOTS, /* it holds the format, and the COUNT slots after the usual the values */
	PRINT_FROM_POINTER, /* it holds the format, and the next two slots their address and size */
};

void emit_channel_print(struct program *p, const struct channel_sender *sender,
			enum print_source source, u32 count);

/*
 * Opens a record of SIZE bytes, which may be KNOWN, for the scriptlet to fill. Without a ring set,
 * that happens in DISCARD_BUFFER.
 */
void emit_channel_reserve(struct program *p, const struct channel_sender *sender, u32 map,
			  enum reg size, const struct known *known,
			  const struct area *discard_buffer);
u32 reservation_bound(const struct known *size);
/* Closes the one in SLOT_RECORD, which has at most BOUND bytes. */
void emit_channel_submit(struct program *p, const struct channel_sender *sender, u32 bound);

/* Brings REG within 0 to LIMIT, in a way that the verifier sees. */
void emit_clamp(struct program *p, enum reg reg, u32 limit);
