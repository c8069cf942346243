/*
 * What a field is beyond its layout. Its `c_type` says so, which a recording keeps, and a reader
 * that does not know the name still shows the bytes.
 */
#pragma once

#include "base/text.h"
#include "event/format.h"

#define MEANS_IPV4 "struct in_addr"
#define MEANS_IPV6 "struct in6_addr" /* or IPv4 in the first four bytes */
#define MEANS_BIG_ENDIAN "__be"	     /* with its number of bits */
#define MEANS_STRINGS "NUL-separated strings"
#define MEANS_LOG2 "log2 histogram" /* element N counts the values from 2^N on */

static inline bool field_means(const struct field *field, const char *meaning)
{
	return field->c_type && *field->c_type == *meaning && field->kind != FIELD_POINTER &&
	       text_after(field->c_type, meaning);
}
