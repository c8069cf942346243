/* Private to probe/: USDT markers, as the notes of a file describe them. */
#pragma once

#include "probe/user/binary.h"

/* One place of a marker. Its strings last as long as the file. */
struct marker {
	struct binary *binary;
	const char *provider, *name;
	const char *arguments; /* "-4@%edi 8@16(%rsp)" */
	u64 address;
	u64 semaphore; /* an address, or 0 */
};

typedef VECTOR(struct marker) marker_vector;

/* The places whose "PROVIDER:NAME", or NAME, matches PATTERN, sorted by those. */
void markers_find(const binary_vector *binaries, const char *pattern, marker_vector *markers);
bool markers_share_name(const struct marker *a, const struct marker *b);

/* Reads the argument at *TEXT, and moves on to the next. Its `size` is 0 if there is none left. */
struct value_location marker_next_argument(const struct marker *marker, const char **text);
