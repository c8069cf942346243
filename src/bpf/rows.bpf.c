/* Adds a hit to the cell of its key. The generated front of each program has filled the hit. */
#include "abi/rows.h"
#include "bpf/stubs.h"

CONFIG(struct rows_config);

/* The table is at most half full, so all of these fail for one key in four billion. */
#define ATTEMPTS 32

/* Each PLACE has a permutation of its own, so the words of a key can simply be added up. */
static __always_inline u64 scramble(u64 word, u64 place)
{
	word = (word + config.seed + place * 0x9e3779b97f4a7c15) * 0xd6e8feb86659fd93;
	word = (word ^ word >> 32) * 0xd6e8feb86659fd93;
	return word ^ word >> 32;
}

static __always_inline struct row_cell *cell_at(u64 index)
{
	struct row_cells *all = area(ROWS_AREA_CELLS);
	u64 size = sizeof(struct row_cell) + config.key_words * sizeof(u64);

	return (struct row_cell *)(all->cells + (index & (config.cell_count - 1)) * size);
}

struct search {
	u64 tag;
	u64 index; /* of the cell that was found */
	bool is_new;
};

static __always_inline bool find(struct search *search, bool may_claim)
{
	u64 tag = search->tag ?: 1;

	search->index = tag;
#pragma nounroll
	for (int attempt = 0; attempt < ATTEMPTS; attempt++, search->index += tag >> 32 | 1) {
		struct row_cell *cell = cell_at(search->index);
		u64 found = cell->tag;

		if (!found && !may_claim)
			return false;
		found = found ?: __sync_val_compare_and_swap(&cell->tag, 0, tag);
		search->is_new = !found;
		if (!found || found == tag)
			return true;
	}
	return false;
}

static __always_inline void describe(struct row_cell *cell, const struct row_hit *hit, u64 bucket)
{
	cell->bucket = bucket;
	for (u32 word = 0; word < ROW_KEY_MAX / sizeof(u64) && word < config.key_words; word++)
		cell->key[word] = hit->key[word];
	__sync_lock_test_and_set(&cell->table, hit->table);
}

static __always_inline void add(u64 index, const struct row_hit *hit)
{
	struct row_cpu *cpu = cpu_area(ROWS_AREA_CPU);
	struct row_totals *totals = &cell_at(index)->totals;

	if (!cpu)
		return;

	struct row_local *local = &cpu->locals[index % ROW_LOCAL_TOTALS];

	if (!local->cell)
		__sync_val_compare_and_swap(&local->cell, 0, index + 1);
	if (local->cell == index + 1)
		totals = &local->totals;
	__sync_fetch_and_add(&totals->count, 1);
	if (hit->sum)
		__sync_fetch_and_add(&totals->sum, hit->sum);
	if (hit->value <= 0)
		return;
	__sync_fetch_and_add(&totals->value_sum, hit->value);
	if ((u64)hit->value > totals->value_max)
		totals->value_max = hit->value;
}

/* STACKS is their hash, or 0 if that is unknown. Yields the index of the hit's cell, or -1. */
static __always_inline s64 count(const struct row_hit *hit, u64 stacks)
{
	struct row_cells *all = area(ROWS_AREA_CELLS);
	u64 bucket = hit->value < 0 ? ROW_BUCKET_NEGATIVE
		     : hit->value   ? histogram_bucket_of(hit->value)
				    : 0;
	u64 keyless = scramble((u64)hit->table << 32 | bucket, 0);
	struct search search = {.tag = keyless + stacks};

	for (u32 word = 0; word < ROW_KEY_MAX / sizeof(u64) && word < config.key_words; word++)
		search.tag += scramble(hit->key[word], word + 1);

	bool is_rest = !stacks || !find(&search, all->keyed < config.keyed_max);

	search.tag = keyless;
	if (is_rest && !find(&search, true)) {
		__sync_fetch_and_add(&all->unplaced, 1);
		return -1;
	}
	search.index &= config.cell_count - 1;
	if (search.is_new) {
		__sync_fetch_and_add(&all->keyed, !is_rest);
		cell_at(search.index)->is_rest = is_rest;
		describe(cell_at(search.index), hit, bucket);
	}
	add(search.index, hit);
	return (s64)search.index;
}

PROGRAM int weir_rows(void *context, const struct row_hit *hit)
{
	count(hit, 1);
	return 0;
}

static __always_inline u64 hash_stack(void *context, u64 *frames, u64 flags, u64 hash)
{
	bpf_get_stack(context, frames, ROW_STACK_DEPTH * sizeof(u64), flags);
#pragma nounroll
	for (u32 depth = 0; depth < ROW_STACK_DEPTH && frames[depth]; depth++)
		hash = scramble(frames[depth], hash);
	return hash;
}

static __always_inline u64 hash_stacks(void *context, u32 stacks)
{
	struct row_cpu *cpu = cpu_area(ROWS_AREA_CPU);
	u64 hash = 1, free = 0;

	if (!cpu)
		return 0;
	for (u32 i = 0; i < ROW_STACK_BUFFERS; i++)
		free += cpu->buffers[free % ROW_STACK_BUFFERS].is_taken;

	struct row_stack_buffer *buffer = &cpu->buffers[free % ROW_STACK_BUFFERS];

	if (__sync_lock_test_and_set(&buffer->is_taken, 1))
		return 0;
	if (stacks & ROW_USER_STACK)
		hash = hash_stack(context, buffer->frames, BPF_F_USER_STACK, hash);
	if (stacks & ROW_KERNEL_STACK)
		hash = hash_stack(context, buffer->frames, 0, hash);
	buffer->is_taken = 0;
	return hash;
}

/* A cell's stacks go to user space once, to be named while their process is still there. */
PROGRAM int weir_stack_rows(void *context, const struct row_hit *hit)
{
	s64 index = count(hit, hash_stacks(context, hit->stacks));
	struct row_cell *cell = cell_at(index);

	if (index < 0 || cell->is_rest || cell->has_sent_stacks)
		return 0;

	struct record *record = record_open(context, ROWS_RECORD_STACKS);

	if (record) {
		cell->has_sent_stacks = true;
		*(struct row_stacks_record *)record->payload =
			(struct row_stacks_record){hit->table, index};
		record_close(context, ROWS_RECORD_STACKS, record, sizeof(struct row_stacks_record));
	}
	return 0;
}
