#include "analysis/spread.h"

#include "event/field_meaning.h"

#include <math.h>

bool field_has_spread(const struct field *field)
{
	if (field_means(field, MEANS_IPV4) || field_means(field, MEANS_BIG_ENDIAN))
		return false;
	return !field->element_size && field->place == FIELD_INLINE && field->size <= sizeof(u64) &&
	       (field->kind == FIELD_INTEGER || field->kind == FIELD_FLOAT);
}

static long double value_of(const struct field *field, struct bytes raw)
{
	union {
		u64 bits;
		s64 with_sign;
		float single;
		double twice;
	} number = {field_number(field, raw, 0)};

	if (field->kind == FIELD_FLOAT)
		return field->size == sizeof(float) ? number.single : number.twice;
	return field->is_signed ? (long double)number.with_sign : (long double)number.bits;
}

void spread_add(struct spread *spread, struct bytes raw)
{
	long double value = value_of(spread->field, raw);

	if (!isfinite(value))
		return;
	spread->min = spread->count ? MIN(spread->min, value) : value;
	spread->max = spread->count ? MAX(spread->max, value) : value;
	spread->sum += value;
	if (++spread->count <= SPREAD_VALUES) {
		vector_push(&spread->values, value);
		return;
	}

	u64 place = random_below(&spread->random_state, spread->count);

	if (place < SPREAD_VALUES)
		spread->values.items[place] = value;
}

void text_spread_add(struct text_spread *spread, struct bytes raw)
{
	struct bytes text = field_string(spread->field, raw);

	if (interner_has_room(&spread->texts, text.data, text.size, SPREAD_VALUES))
		tallies_add(&spread->counts, intern(&spread->texts, text.data, text.size), 1, 1);
	else
		spread->uncounted++;
}

void text_spread_deinit(struct text_spread *spread)
{
	interner_deinit(&spread->texts);
	tallies_deinit(&spread->counts);
}
