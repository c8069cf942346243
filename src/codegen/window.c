/*
 * Once a key has been found or given a place, SLOT_ARGUMENT holds the index of its slot. The
 * addresses of the tag and of the slot are computed from that whenever they are needed, as there is
 * no register that would survive a call.
 */
#include "codegen/window.h"

#include "codegen/histogram.h"
#include "codegen/record.h"
#include "codegen/task.h"

#define SLOT(member) MEMBER(struct window_slot, member)
#define FACT(member)                                                        \
	sizeof(struct window_slot) + offsetof(struct window_facts, member), \
		sizeof(((struct window_facts *)0)->member)
#define RECORD_IDS offsetof(struct record, tid), sizeof(u64)

/* TO = the address of item SLOT_ARGUMENT of the array at OFFSET. Clobbers R5. */
static void emit_item_address(struct program *p, const struct window_table *table, enum reg to,
			      u32 offset, u32 item_size)
{
	emit_restore(p, R5, SLOT_ARGUMENT);
	emit_alu(p, R5, BPF_AND, (s32)table->slot_count - 1);
	emit_alu(p, R5, BPF_MUL, (s32)item_size);
	emit_area(p, to, &table->area, offset);
	emit_alu_reg(p, to, BPF_ADD, R5);
}

static void emit_slot_of(struct program *p, const struct window_table *table, enum reg to)
{
	emit_item_address(p, table, to, window_slots_offset(table), window_slot_size(table));
}

static void emit_control(struct program *p, const struct window_set *set, enum reg to)
{
	emit_area(p, to, &set->table->area, set->index * sizeof(struct window_control));
}

static void emit_count(struct program *p, const struct window_set *set, u32 counter)
{
	emit_control(p, set, R1);
	emit_set(p, R2, 1);
	emit_atomic(p, R1, MEMBER(struct window_control, counters[counter]), BPF_ADD, R2);
}

/* Stores VALUE where other CPUs must not see it before the stores that came earlier. */
static void emit_publish(struct program *p, enum reg base, s32 offset, u32 size, enum reg value)
{
#if defined(__x86_64__)
	emit_store(p, base, offset, size, value);
#else
	emit_atomic(p, base, offset, size, BPF_XCHG, value);
#endif
}

/* Where a search of the key's bucket keeps its state. R0 and R3 are left for scratch. */
struct bucket {
	enum reg tag;	/* the key's */
	enum reg index; /* of the bucket's first slot, to begin with */
	enum reg tags;	/* the address of that slot's */
};

static struct bucket emit_bucket(struct program *p, const struct window_set *set)
{
	const struct window_table *table = set->table;

	emit_restore(p, R4, SLOT_ARGUMENT);
	emit_set(p, R1, set->salt);
	emit_alu_reg(p, R4, BPF_XOR, R1);
	emit_set(p, R2, WINDOW_HASH);
	emit_alu_reg(p, R2, BPF_MUL, R4);
	emit_alu(p, R2, BPF_RSH, 64 - __builtin_ctz(table->slot_count));
	emit_alu(p, R2, BPF_AND, (s32)table->slot_count - WINDOW_BUCKET_SIZE);
	emit_move(p, R3, R2);
	emit_alu(p, R3, BPF_LSH, 3);
	emit_area(p, R1, &table->area, WINDOW_TAGS_OFFSET);
	emit_alu_reg(p, R1, BPF_ADD, R3);
	return (struct bucket){.tag = R4, .index = R2, .tags = R1};
}

/*
 * Puts INDEX in SLOT_ARGUMENT, and clobbers only R0. Adding a 0 that the verifier cannot see makes
 * the bucket's sixteen ways to here look alike, so that it checks what follows once.
 */
static void emit_take_index(struct program *p, const struct window_table *table, enum reg index)
{
	emit_area(p, R0, &table->area, 0);
	emit_load(p, R0, R0, MEMBER(struct window_control, zero));
	emit_alu_reg(p, R0, BPF_ADD, index);
	emit_save(p, SLOT_ARGUMENT, R0);
}

/* At ABSENT the key is still in SLOT_ARGUMENT. */
static void emit_find(struct program *p, const struct window_set *set, label absent)
{
	label found = label_new(p);
	struct bucket bucket = emit_bucket(p, set);

	for (s32 way = 0; way < WINDOW_BUCKET_SIZE; way++) {
		emit_load(p, R3, bucket.tags, way * (s32)sizeof(u64), sizeof(u64));
		emit_jump_if_reg(p, R3, BPF_JEQ, bucket.tag, found);
		emit_alu(p, bucket.index, BPF_ADD, 1);
	}
	emit_jump(p, absent);
	label_place(p, found);
	emit_take_index(p, set->table, bucket.index);
}

/* Gives the key a slot. CONTESTED is for a key that another CPU has begun in this very moment. */
static void emit_claim(struct program *p, const struct window_set *set, label full, label contested)
{
	label claimed = label_new(p);
	struct bucket bucket = emit_bucket(p, set);

	for (s32 way = 0; way < WINDOW_BUCKET_SIZE; way++) {
		label taken = label_new(p);

		emit_load(p, R0, bucket.tags, way * (s32)sizeof(u64), sizeof(u64));
		emit_jump_if(p, R0, BPF_JNE, 0, taken);
		emit_atomic(p, bucket.tags, way * (s32)sizeof(u64), sizeof(u64), BPF_CMPXCHG,
			    bucket.tag);
		emit_jump_if(p, R0, BPF_JEQ, 0, claimed);
		label_place(p, taken);
		emit_jump_if_reg(p, R0, BPF_JEQ, bucket.tag, contested);
		emit_alu(p, bucket.index, BPF_ADD, 1);
	}
	emit_jump(p, full);
	label_place(p, claimed);
	emit_restore(p, R4, SLOT_ARGUMENT);
	emit_take_index(p, set->table, bucket.index);
	emit_slot_of(p, set->table, R1);
	emit_store(p, R1, FACT(key), R4);
	emit_store_value(p, R1, FACT(set), (s32)set->index);
}

static void emit_free(struct program *p, const struct window_table *table)
{
	emit_item_address(p, table, R1, WINDOW_TAGS_OFFSET, sizeof(u64));
	emit_set(p, R0, 0);
	emit_publish(p, R1, 0, sizeof(u64), R0);
}

/*
 * Opens a record, in R0, of the thread that began the window. CURRENT gets the current thread's id.
 */
static void emit_open_for_thread(struct program *p, const struct window_table *table,
				 const struct stream_writer *writer, u32 size, enum reg current,
				 label lost)
{
	emit_record_open(p, writer, size, lost);
	emit_slot_of(p, table, R1);
	emit_load(p, R1, R1, SLOT(ids));
	emit_load(p, current, R0, MEMBER(struct record, tid));
	emit_store(p, R0, RECORD_IDS, R1);
	emit_store_value(p, R0, MEMBER(struct record, ip), 0);
}

/* Adds CHANGE, 1 or -1, to the holds on the gate and to the mark of the window's thread. */
static void emit_hold(struct program *p, const struct window_table *table, s32 change)
{
	label done = label_new(p);

	emit_state(p, R1, gate_holds);
	emit_set(p, R2, change);
	emit_atomic(p, R1, 0, sizeof(u32), BPF_ADD, R2);
	if (!table->marks)
		return;
	emit_slot_of(p, table, R0);
	emit_load(p, R0, R0, FACT(thread));
	emit_alu(p, R0, BPF_AND, (s32)table->marks->count - 1);
	emit_alu(p, R0, BPF_MUL, sizeof(u32));
	emit_area(p, R1, &table->marks->area, 0);
	emit_alu_reg(p, R1, BPF_ADD, R0);
	emit_atomic(p, R1, 0, sizeof(u32), table->sharing ? BPF_ADD | BPF_FETCH : BPF_ADD, R2);
	if (!table->sharing)
		return;
	emit_alu(p, R2, BPF_AND, MARK_WINDOWS);
	emit_jump_if(p, R2, BPF_JNE, change > 0 ? 1 : 2, done);
	emit_open_for_thread(p, table, table->sharing, 1, R3, done);
	emit_store_value(p, R0, MEMBER(struct record, payload[0]), change > 0);
	emit_record_close(p, table->sharing, 1);
	label_place(p, done);
}

static void emit_open(struct program *p, const struct window_table *table,
		      const struct window_extras *extras)
{
	emit_current_ids(p);
	emit_slot_of(p, table, R1);
	emit_store(p, R1, SLOT(ids), R0);
	if (extras->frame) {
		emit_restore(p, R2, extras->frame);
		emit_store(p, R1, SLOT(frame), R2);
	}
	if (extras->return_address) {
		emit_restore(p, R2, extras->return_address);
		emit_store(p, R1, SLOT(return_address), R2);
	}
	emit_set(p, R2, 0);
	for (u32 word = 0; word < table->label_size / sizeof(u64) && (extras->label || !word);
	     word++) {
		if (extras->label)
			emit_restore(p, R2, extras->label - word);
		emit_store(p, R1, FACT(label[word]), R2);
	}
	if (table->marks) {
		if (p->runtime->pid_level) {
			emit_call(p, BPF_FUNC_get_current_pid_tgid);
			emit_slot_of(p, table, R1);
		}
		emit_alu(p, R0, BPF_AND, (s32)table->marks->count - 1);
		emit_store(p, R1, FACT(thread), R0);
	}
	emit_hold(p, table, 1);
	emit_call(p, BPF_FUNC_ktime_get_ns);
	emit_slot_of(p, table, R1);
	emit_store(p, R1, FACT(start), R0);
	emit_publish(p, R1, SLOT(open_since), R0);
}

/* Becomes the slot's owner, unless its window is being begun or ended elsewhere. */
static void emit_seize(struct program *p, const struct window_table *table, label contested)
{
	emit_slot_of(p, table, R1);
	emit_set(p, R0, 0);
	emit_atomic(p, R1, SLOT(open_since), BPF_XCHG, R0);
	emit_jump_if(p, R0, BPF_JEQ, 0, contested);
}

/* Makes the window in SLOT end at the time END. Clobbers only END and R3. */
static void emit_duration(struct program *p, enum reg slot, enum reg end)
{
	emit_load(p, R3, slot, FACT(start));
	emit_alu_reg(p, end, BPF_SUB, R3);
	emit_store(p, slot, FACT(duration), end);
}

/* window_is_wanted() of the window in SLOT, which is not R5. */
static void emit_wanted_guard(struct program *p, const struct window_set *set, enum reg slot,
			      enum window_ending ending, label unwanted)
{
	label wanted = label_new(p);

	emit_load(p, R5, slot, FACT(start));
	emit_load(p, R1, slot, FACT(duration));
	emit_set(p, R0, WINDOW_HASH);
	emit_alu_reg(p, R5, BPF_MUL, R0);
	emit_alu(p, R5, BPF_RSH, 32);
	emit_control(p, set, R0);
	if (ending == ENDED_COMPLETE) {
		emit_load(p, R2, R0, MEMBER(struct window_control, ticket_limit));
		emit_jump_if_reg(p, R5, BPF_JLT, R2, wanted);
	}
	emit_load(p, R2, R0, MEMBER(struct window_control, threshold));
	emit_jump_if_reg(p, R1, BPF_JLT, R2, unwanted);
	emit_histogram_bucket(p, R2, R1);
	emit_alu(p, R2, BPF_RSH, WINDOW_BAND_BITS);
	emit_jump_if(p, R2, BPF_JGE, WINDOW_BANDS, wanted);
	emit_alu(p, R2, BPF_MUL, sizeof(u32));
	emit_alu_reg(p, R0, BPF_ADD, R2);
	emit_load(p, R2, R0, MEMBER(struct window_control, last_tickets[0]));
	emit_jump_if_reg(p, R5, BPF_JGT, R2, unwanted);
	label_place(p, wanted);
}

/* The window is stretched to the record's time, so that it ends exactly where its event stands. */
static void emit_report(struct program *p, const struct window_table *table,
			enum window_ending ending, label lost)
{
	u32 size = window_facts_size(table);

	emit_open_for_thread(p, table, table->ended, size, R3, lost);
	emit_slot_of(p, table, R1);
	emit_store(p, R1, FACT(end_tid), R3);
	emit_store_value(p, R1, FACT(ending), ending);
	emit_load(p, R2, R0, MEMBER(struct record, time));
	emit_duration(p, R1, R2);
	for (u32 at = 0; at < size; at += sizeof(u64)) {
		emit_load(p, R2, R1, (s32)(sizeof(struct window_slot) + at), sizeof(u64));
		emit_store(p, R0, RECORD_FIELD(FORMAT_PREFIX + at), sizeof(u64), R2);
	}
	emit_record_close(p, table->ended, size);
}

static void emit_hand_over(struct program *p, const struct window_table *table)
{
	s32 start = -(s32)p->above_slots;

	emit_slot_of(p, table, R1);
	emit_load(p, R2, R1, FACT(duration));
	emit_store(p, FP, start, sizeof(u64), R2);
	for (u32 word = 1; word < table->label_size / sizeof(u64); word++) {
		emit_load(p, R2, R1, FACT(label[word]));
		emit_store(p, FP, start + (s32)(word * sizeof(u64)), sizeof(u64), R2);
	}
}

/* Ends the window in the slot, and leaves the slot seized. */
static void emit_close(struct program *p, const struct window_set *set, enum window_ending ending,
		       label contested)
{
	const struct window_table *table = set->table;
	label reported = label_new(p), counted = label_new(p);

	emit_seize(p, table, contested);
	emit_call(p, BPF_FUNC_ktime_get_ns);
	emit_move(p, R2, R0);
	emit_slot_of(p, table, R1);
	emit_duration(p, R1, R2);
	if (table->ended) {
		emit_wanted_guard(p, set, R1, ending, reported);
		emit_report(p, table, ending, reported);
	}
	label_place(p, reported);
	emit_hold(p, table, -1);
	if (ending != ENDED_COMPLETE) {
		emit_count(p, set, ending);
		return;
	}
	if (set->is_handed_over)
		emit_hand_over(p, table);
	emit_cpu_area(p, &set->durations, counted);
	emit_slot_of(p, table, R1);
	emit_load(p, R1, R1, FACT(duration));
	emit_histogram_count(p, R0, R1);
	label_place(p, counted);
}

/*
 * A function that throws or jumps away leaves its window open, and the next call may come from
 * deeper down. The calls in between have overwritten the old return address, though. While the
 * function runs, that is either in place or replaced by a uretprobe's, which starts a page.
 */
static void emit_nesting_guard(struct program *p, const struct window_table *table,
			       const struct window_extras *extras, label nested)
{
	label abandoned = label_new(p);

	emit_slot_of(p, table, R1);
	emit_load(p, R3, R1, SLOT(frame));
	emit_restore(p, R2, extras->frame);
	emit_jump_if_reg(p, R2, BPF_JGE, R3, abandoned);
	if (extras->return_address) {
		emit_slot_address(p, R1, SLOT_SCRATCH);
		emit_set(p, R2, sizeof(u64));
		emit_call(p, BPF_FUNC_probe_read_user);
		emit_jump_if(p, R0, BPF_JNE, 0, nested);
		emit_restore(p, R0, SLOT_SCRATCH);
		emit_jump_if(p, R0, BPF_JEQ, 0, abandoned);
		emit_slot_of(p, table, R1);
		emit_load(p, R1, R1, SLOT(return_address));
		emit_jump_if_reg(p, R0, BPF_JEQ, R1, nested);
		emit_jump_if(p, R0, BPF_JSET, 4095, abandoned);
	}
	emit_jump(p, nested);
	label_place(p, abandoned);
}

/* If PLACE is ever jumped to, counts that and goes on at DONE. */
static void emit_counted_exit(struct program *p, const struct window_set *set, label place,
			      u32 counter, label done)
{
	emit_jump(p, done);
	label_place(p, place);
	emit_count(p, set, counter);
}

void emit_window_begin_with(struct program *p, const struct window_set *set,
			    const struct window_extras *extras)
{
	label absent = label_new(p), placed = label_new(p), nested = label_new(p);
	label full = label_new(p), contested = label_new(p), done = label_new(p);

	emit_find(p, set, absent);
	if (extras->frame)
		emit_nesting_guard(p, set->table, extras, nested);
	emit_close(p, set, extras->completes_previous ? ENDED_COMPLETE : ENDED_REPLACED, contested);
	emit_jump(p, placed);

	label_place(p, absent);
	emit_claim(p, set, full, contested);
	label_place(p, placed);
	emit_open(p, set->table, extras);

	emit_counted_exit(p, set, nested, COUNTER_NESTED, done);
	emit_counted_exit(p, set, full, COUNTER_OVERFLOW, done);
	emit_counted_exit(p, set, contested, ENDED_REPLACED, done);
	label_place(p, done);
}

void emit_window_begin(struct program *p, const struct window_set *set)
{
	emit_window_begin_with(p, set, &(struct window_extras){});
}

void emit_window_end(struct program *p, const struct window_set *set)
{
	label unmatched = label_new(p), done = label_new(p);

	emit_find(p, set, unmatched);
	emit_close(p, set, ENDED_COMPLETE, unmatched);
	emit_free(p, set->table);
	emit_counted_exit(p, set, unmatched, COUNTER_UNMATCHED, done);
	label_place(p, done);
}

void emit_window_return(struct program *p, const struct window_set *set, enum slot frame)
{
	label passed = label_new(p), closed = label_new(p), done = label_new(p);

	emit_find(p, set, done);
	emit_slot_of(p, set->table, R1);
	emit_load(p, R1, R1, SLOT(frame));
	emit_restore(p, R2, frame);
	emit_jump_if_reg(p, R2, BPF_JLT, R1, done);
	emit_jump_if_reg(p, R2, BPF_JGT, R1, passed);
	emit_close(p, set, ENDED_COMPLETE, done);
	emit_jump(p, closed);
	label_place(p, passed);
	emit_close(p, set, ENDED_REPLACED, done);
	label_place(p, closed);
	emit_free(p, set->table);
	label_place(p, done);
}

void emit_window_finish(struct program *p, const struct window_set *set, enum window_ending ending)
{
	label done = label_new(p);

	emit_find(p, set, done);
	emit_close(p, set, ending, done);
	emit_free(p, set->table);
	label_place(p, done);
}

void emit_window_cancel(struct program *p, const struct window_set *set)
{
	label done = label_new(p);

	emit_find(p, set, done);
	emit_seize(p, set->table, done);
	emit_hold(p, set->table, -1);
	emit_free(p, set->table);
	emit_count(p, set, COUNTER_CANCELLED);
	label_place(p, done);
}

void emit_trigger(struct program *p, const struct stream_writer *triggers, const char *name)
{
	s32 words[TRIGGER_NAME_SIZE / sizeof(s32)] = {};
	label done = label_new(p);

	memcpy(words, name, strnlen(name, sizeof(words) - 1));
	emit_record_open(p, triggers, sizeof(words), done);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		emit_store_value(p, R0, RECORD_FIELD(FORMAT_PREFIX + i * sizeof(s32)), sizeof(s32),
				 words[i]);
	emit_record_close(p, triggers, sizeof(words));
	label_place(p, done);
}
