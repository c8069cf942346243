#include "capture/windows/departure.h"

#define SHORT_STACK KIB
#define COMPRESSION_LEVEL 1

void departures_deinit(struct departures *all)
{
	ZSTD_freeCCtx(all->compressor);
	ZSTD_freeDCtx(all->decompressor);
	buffer_deinit(&all->scratch);
}

void departure_deinit(struct departures *all, struct departure *departure)
{
	all->memory -= departure->copy.capacity;
	buffer_deinit(&departure->copy);
}

/* Returns the size that it had, or 0 if it is left as it is. */
static size_t compress(struct departures *all, struct bytes *stack)
{
	size_t whole = stack->size, room = ZSTD_compressBound(whole);
	u8 *packed = (u8 *)buffer_room(&all->scratch, room);

	all->compressor = all->compressor ?: ZSTD_createCCtx();
	all->decompressor = all->decompressor ?: ZSTD_createDCtx();
	if (!whole || !all->compressor || !all->decompressor)
		return 0;

	size_t size = ZSTD_compressCCtx(all->compressor, packed, room, stack->data, whole,
					COMPRESSION_LEVEL);

	if (ZSTD_isError(size))
		return 0;
	*stack = (struct bytes){packed, size};
	return whole;
}

void departure_set(struct departures *all, struct departure *departure, const struct event *event)
{
	struct event kept = *event;
	struct bytes *stack = &kept.sample.user.stack;
	bool is_short = all->memory > DEPARTURES_MEMORY &&
			event_copy_size(event) > departure->copy.capacity;

	if (is_short && all->memory > 2 * DEPARTURES_MEMORY)
		stack->size = MIN(stack->size, SHORT_STACK);
	departure->stack_size = is_short ? compress(all, stack) : 0;
	all->memory -= departure->copy.capacity;
	event_copy(&kept, buffer_room(&departure->copy, event_copy_size(&kept)));
	all->memory += departure->copy.capacity;
}

struct event departure_get(struct departures *all, const struct departure *departure)
{
	struct event event = *(const struct event *)departure->copy.data;
	struct bytes *stack = &event.sample.user.stack;

	if (!departure->stack_size)
		return event;

	u8 *whole = (u8 *)buffer_room(&all->scratch, departure->stack_size);
	size_t size = ZSTD_decompressDCtx(all->decompressor, whole, departure->stack_size,
					  stack->data, stack->size);

	*stack = (struct bytes){whole, ZSTD_isError(size) ? 0 : size};
	return event;
}

void departure_clear(struct departures *all, struct departure *departure)
{
	if (all->memory > DEPARTURES_MEMORY)
		departure_deinit(all, departure);
}
