#include "languages/lifetime.h"

#include "base/clock.h"

/* How long after its last reading a copy serves for a process that can no longer be read. */
#define LAST_GRACE (2 * SECOND)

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
bool lifetime_is_settled(struct lifetime *lifetime, const struct era *era, u64 time)
{
	if (era->is_last && !lifetime->is_over && era->since + LAST_GRACE < time &&
	    time < lifetime->read_at + LAST_GRACE)
		lifetime->until = MAX(lifetime->until, time);
	return lifetime->is_over || time <= lifetime->until || era->is_last;
}

void lifetime_renew(struct lifetime *lifetime, bool is_unchanged)
{
	lifetime->is_over = !is_unchanged;
	if (is_unchanged)
		lifetime->until = lifetime->read_at = clock_now();
}
