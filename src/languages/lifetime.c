#include "languages/lifetime.h"

#include "base/clock.h"

#define QUIET_MIN (2 * SECOND)

void era_poll(struct era *era, const struct vm *vm, u64 time)
{
	if (time <= era->polled || era->is_last)
		return;

	u64 now = clock_now();
	u32 count;

	era->is_last = !vm_read(vm, era->address, &count, sizeof(count));
	if (era->is_last)
		return;
	if (era->polled && count != era->count)
		era->since = clock_now();
	era->count = count;
	era->polled = now;
}

struct lifetime lifetime_begin(struct era *era, const struct vm *vm)
{
	u64 now = clock_now();

	era_poll(era, vm, now);
	return (struct lifetime){.from = era->since, .until = now, .read_at = now};
}

/* A process that has gone can be asked nothing. It is trusted if it had freed nothing of late. */
static void extend_to_exit(struct lifetime *lifetime, const struct era *era)
{
	if (!era->since || era->since + QUIET_MIN < lifetime->read_at)
		lifetime->until = MAX(lifetime->until, era->polled + QUIET_MIN);
}

bool lifetime_needs_reading(struct lifetime *lifetime, const struct era *era, u64 time)
{
	if (lifetime->is_over || time <= lifetime->until)
		return false;
	if (era->is_last)
		extend_to_exit(lifetime, era);
	return !era->is_last;
}

void lifetime_renew(struct lifetime *lifetime, struct era *era, const struct vm *vm,
		    bool is_unchanged)
{
	/* Not until now, as weir may have lost its CPU since it looked. */
	if (is_unchanged) {
		lifetime->until = lifetime->read_at = era->polled;
		return;
	}
	era_poll(era, vm, clock_now());
	if (era->is_last)
		extend_to_exit(lifetime, era);
	else
		lifetime->is_over = true;
}
