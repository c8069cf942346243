/* The decoders for what the tables cannot describe. Each prints one value. */
#pragma once

#include "syscalls/printer.h"

/* Where the pieces of one argument are. */
struct value_source {
	struct bytes pieces;
	struct bytes retried; /* copies made later, for what was unreadable */
	u8 argument;
};

struct call_piece source_piece(const struct value_source *source, enum piece_part part);
/* The next of the argument's elements. */
struct call_piece source_next_element(struct value_source *source);

/* What lies in PIECE, by TARGET's shape. */
void decode_target(struct printer *printer, const struct syscall_type *target, bool is_array,
		   struct call_piece piece);
void decode_vectors(struct printer *printer, struct value_source source, struct call_piece vectors);
void decode_argv(struct printer *printer, struct value_source source, u64 address);

void decode_socket_address(struct printer *printer, struct call_piece piece);
void decode_message(struct printer *printer, const struct value_source *source,
		    struct call_piece header);

void decode_signal_set(struct printer *printer, u64 set);
void decode_signal_info(struct printer *printer, struct cursor info);

/* Appends the path in a PART_FILE piece, without quotes or escapes. */
void add_descriptor_path(struct buffer *out, struct call_piece file);
