#include "runtime/windows.h"

#include "base/file.h"
#include "runtime/histogram.h"

/* With the table half full, about one bucket in 250 overflows; a third full, one in 25,000. */
#define SLOTS_PER_WINDOW 3
/* A program that is not interrupted fills or empties a slot within this many looks at it. */
#define PATIENCE 2000

static u32 power_of_two_from(u64 least)
{
	u32 power = WINDOW_BUCKET_SIZE;

	while (power < least)
		power *= 2;
	return power;
}

struct error *thread_marks_init(struct thread_marks *marks)
{
	AUTO_FREE char *pid_max = file_read_text("/proc/sys/kernel/pid_max");
	u64 ids = pid_max ? strtoull(pid_max, NULL, 10) : 0;

	marks->count = power_of_two_from(MIN(ids ?: TASK_IDS, TASK_IDS));
	return area_init(&marks->area, "weir_marks", marks->count * sizeof(u32), 1);
}

struct error *window_table_init(struct window_table *table, struct runtime *runtime, u32 capacity,
				u32 label_size)
{
	table->slot_count = power_of_two_from((u64)capacity * SLOTS_PER_WINDOW);
	table->label_size = label_size;
	table->state = runtime->state;
	return area_init(&table->area, "weir_windows",
			 window_slots_offset(table) +
				 (size_t)table->slot_count * window_slot_size(table),
			 1);
}

static struct window_control *control_at(const struct window_table *table, u32 set)
{
	return (struct window_control *)table->area.memory + set;
}

struct error *window_set_init(struct window_set *set, const struct window_table *table,
			      struct runtime *runtime, u32 index)
{
	*set = (struct window_set){
		.table = table,
		.index = index,
		.salt = (runtime->secret + index) * WINDOW_HASH,
		.control = control_at(table, index),
	};
	return histogram_area_init(&set->durations, runtime);
}

static u64 *tags_of(const struct window_table *table)
{
	return (u64 *)(table->area.memory + WINDOW_TAGS_OFFSET);
}

static struct window_slot *slot_at(const struct window_table *table, u32 index)
{
	return (struct window_slot *)(table->area.memory + window_slots_offset(table) +
				      (size_t)index * window_slot_size(table));
}

static struct window_facts *facts_of(struct window_slot *slot)
{
	return (struct window_facts *)(slot + 1);
}

#define PEEK(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)

static bool look_at(const struct window_table *table, u32 index, sighting_vector *open)
{
	struct window_slot *slot = slot_at(table, index);

	for (int look = 0; look < PATIENCE; look++) {
		if (!PEEK(tags_of(table)[index]))
			return true;

		u64 start = PEEK(slot->open_since), ids = PEEK(slot->ids);
		u32 set = PEEK(facts_of(slot)->set);

		if (start && start == PEEK(slot->open_since)) {
			vector_push(open, {index, set, ids >> 32, ids, start});
			return true;
		}
	}
	return false;
}

bool window_table_scan(const struct window_table *table, sighting_vector *open)
{
	const u64 *tags = tags_of(table);
	bool is_whole = true;

	open->count = 0;
	for (u32 index = 0; index < table->slot_count; index++)
		if (unlikely(__atomic_load_n(&tags[index], __ATOMIC_RELAXED)))
			is_whole &= look_at(table, index, open);
	return is_whole;
}

bool window_table_end(const struct window_table *table, const struct window_sighting *window,
		      enum window_ending ending, struct window_facts *facts, u32 *windows_left)
{
	struct window_slot *slot = slot_at(table, window->slot);
	u64 start = window->start;

	if (!__atomic_compare_exchange_n(&slot->open_since, &start, 0, false, __ATOMIC_ACQUIRE,
					 __ATOMIC_RELAXED))
		return false;
	memcpy(facts, facts_of(slot), window_facts_size(table));
	facts->ending = ending;
	facts->end_tid = 0;
	*windows_left = 0;
	if (table->marks) {
		u32 *mark = (u32 *)table->marks->area.memory + facts->thread;

		*windows_left = __atomic_sub_fetch(mark, 1, __ATOMIC_RELAXED) & MARK_WINDOWS;
	}
	__atomic_fetch_sub(&table->state->gate_holds, 1, __ATOMIC_RELAXED);
	__atomic_fetch_add(&control_at(table, window->set)->counters[ending], 1, __ATOMIC_RELAXED);
	__atomic_store_n(&tags_of(table)[window->slot], 0, __ATOMIC_RELEASE);
	return true;
}
