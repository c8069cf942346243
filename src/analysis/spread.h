/* The spread of one numeric field over a stream's records, in bounded memory. */
#pragma once

#include "analysis/statistics.h"
#include "analysis/tally.h"
#include "base/intern.h"
#include "event/format.h"

/* Percentiles are exact up to this many records, and beyond it those of a random choice. */
#define SPREAD_VALUES 65536

/* Starts zeroed but for the field. A long double holds any 64-bit integer, signed or not. */
struct spread {
	const struct field *field;
	u64 count;
	long double min, max, sum;
	number_vector values;
	u64 random_state;
};

/* Whether it is a single number, and not a name or an address. */
bool field_has_spread(const struct field *field);

/* Leaves out a value that is not finite. */
void spread_add(struct spread *spread, struct bytes raw);

/* How often each value of a text field came. Starts zeroed but for the field. */
struct text_spread {
	const struct field *field;
	struct interner texts;
	struct tallies counts; /* by the number of a text */
	u64 uncounted;	       /* the records whose text came after the first SPREAD_VALUES */
};

void text_spread_add(struct text_spread *spread, struct bytes raw);
void text_spread_deinit(struct text_spread *spread);
