/* One step behind a wait: who ended it, and what those did meanwhile. */
#pragma once

#include "analysis/spans.h"

struct charge {
	struct holder holder;
	u64 time;
};

/* What lies behind spans of one mechanism. The caller sets the first two members. */
struct inquiry {
	const struct analysis *analysis;
	enum mechanism mechanism;
	VECTOR(struct charge) charges;
	span_vector behind;
	u64 total;
};

struct holder_share {
	struct holder holder;
	double share;
};

/* Follows each span, or with too many those that are under way at even steps of their time. */
void inquire(struct inquiry *inquiry, const span_vector *spans);
void inquiry_deinit(struct inquiry *inquiry);

/* Fills up to ROOM ranks, the largest first. Threads of one name count as one. */
void inquiry_rank_holders(const struct inquiry *inquiry, struct holder_share *ranks, size_t room);

/* What those did whom SPAN waited for, in spans that weigh as much as it does, or less. */
span_vector spans_behind(const struct analysis *analysis, const struct span *span);

/* So much of TIME as PART is of WHOLE. */
static inline u64 part_of(u64 time, u64 part, u64 whole)
{
	return whole ? (u64)((double)time * (double)MIN(part, whole) / (double)whole) : 0;
}
