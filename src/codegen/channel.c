#include "codegen/channel.h"

#include "codegen/guard.h"
#include "codegen/record.h"
#include "codegen/trailer.h"

#include <errno.h>

#define TEXT_MAX 1024	     /* of one formatted text, with its NUL */
#define SMALL_SIZE 512	     /* all that can lie on the stack */
#define RESERVATION_MAX 1024 /* where the size is not a constant of the calling function */
#define SLOT_SIZE SLOT_FIRST_FREE
#define HEADER_SIZE (HEADER_END - FORMAT_PREFIX)

/* The ways out of a write. */
struct outcomes {
	label written, lost, done;
};

void emit_clamp(struct program *p, enum reg reg, u32 limit)
{
	label fits = label_new(p);

	emit_jump_if(p, reg, BPF_JLE, (s32)limit, fits);
	emit_set(p, reg, limit);
	label_place(p, fits);
}

/* Says in RECORD that it has SIZE bytes for MAP. Clobbers only SIZE. */
static void emit_header(struct program *p, enum reg record, enum reg size, u32 map)
{
	emit_alu(p, size, BPF_LSH, 16);
	emit_alu(p, size, BPF_OR, HEADER_END);
	emit_store(p, record, RECORD_FIELD(HEADER_LOCATOR), sizeof(u32), size);
	emit_store_value(p, record, RECORD_FIELD(HEADER_MAP), sizeof(u32), (s32)map);
}

/* A record that the channel's own terms leave out is not lost. */
static struct outcomes emit_terms(struct program *p, const struct channel_sender *sender)
{
	struct outcomes outcomes = {label_new(p), label_new(p), label_new(p)};

	if (sender->terms->no_inherit)
		emit_scope_guard(p, sender->terms, outcomes.written);
	emit_period_guard(p, sender->writer, sender->terms->period, outcomes.written);
	return outcomes;
}

static void emit_result(struct program *p, const struct channel_sender *sender,
			const struct outcomes *outcomes)
{
	label_place(p, outcomes->written);
	emit_set(p, R0, 0);
	emit_jump(p, outcomes->done);
	label_place(p, outcomes->lost);
	emit_set(p, R0, sender->writer->ring_set ? -ENOSPC : 0);
	label_place(p, outcomes->done);
}

/* TO = the size of what is written, which is at most BOUND. */
static void emit_size(struct program *p, enum reg to, const struct known *known, u32 bound)
{
	if (known->kind == KNOWN_NUMBER) {
		emit_set(p, to, MIN((u64)known->value, bound));
	} else {
		emit_restore(p, to, SLOT_SIZE);
		emit_clamp(p, to, bound);
	}
}

/* The helper reads from anywhere at any alignment, and zeroes what it cannot read. */
static void emit_fill(struct program *p, const struct layout *layout, enum reg size, enum reg from)
{
	emit_move(p, R2, size);
	emit_move(p, R3, from);
	emit_restore(p, R1, SLOT_RECORD);
	emit_alu(p, R1, BPF_ADD, RECORD_FIELD(layout->offset));
	emit_call(p, BPF_FUNC_probe_read_kernel);
}

static void emit_clear(struct program *p, const struct layout *layout)
{
	emit_set(p, R2, layout->size);
	emit_set(p, R3, 0);
	emit_fill(p, layout, R2, R3);
}

static void emit_copy(struct program *p, const struct channel_sender *sender,
		      const struct known *known, u32 bound)
{
	emit_size(p, R2, known, bound);
	emit_restore(p, R3, SLOT_ARGUMENT);
	emit_fill(p, &sender->layout, R2, R3);
}

static u32 typed_payload(const struct layout *layout)
{
	return layout->offset - FORMAT_PREFIX + layout->size;
}

static void emit_typed(struct program *p, const struct channel_sender *sender,
		       const struct known *known, label lost)
{
	const struct layout *layout = &sender->layout;

	emit_record_open(p, sender->writer, typed_payload(layout), lost);
	if (layout->offset == HEADER_END)
		emit_store_value(p, R0, RECORD_FIELD(HEADER_LOCATOR), HEADER_SIZE, 0);
	if (known->kind != KNOWN_NUMBER || known->value < layout->size)
		emit_clear(p, layout);
	emit_copy(p, sender, known, layout->size);
	emit_record_close(p, sender->writer, typed_payload(layout));
}

static void emit_bytes(struct program *p, const struct channel_sender *sender,
		       const struct known *known, u32 bound, label lost)
{
	u32 terminator = sender->layout.is_text, payload_max = HEADER_SIZE + bound + terminator;

	emit_record_open(p, sender->writer, payload_max, lost);
	emit_copy(p, sender, known, bound);
	emit_restore(p, R0, SLOT_RECORD);
	emit_size(p, R1, known, bound);
	if (terminator) {
		emit_move(p, R2, R0);
		emit_alu_reg(p, R2, BPF_ADD, R1);
		emit_store_value(p, R2, RECORD_FIELD(HEADER_END), 1, 0);
		emit_alu(p, R1, BPF_ADD, 1);
	}
	emit_address(p, R2, R1, HEADER_SIZE);
	emit_header(p, R0, R1, 0);
	if (known->kind == KNOWN_NUMBER)
		emit_record_close(p, sender->writer, payload_max);
	else
		emit_record_close_short(p, sender->writer, R2, payload_max);
}

/* The most bytes that one record of WRITER can carry here. */
static u32 capacity(const struct program *p, const struct stream_writer *writer)
{
	u32 room = MIN(writer->ring_set ? writer->ring_set->ring_size : RECORD_MAX, RECORD_MAX);
	u32 overhead = sizeof(struct record) + HEADER_SIZE + 8 + trailers_size(p, writer);

	return room > overhead ? room - overhead : 0;
}

/* A small record claims little room, so that it still fits when the ring is nearly full. */
static void emit_any_bytes(struct program *p, const struct channel_sender *sender, u32 largest,
			   const struct outcomes *outcomes)
{
	const u32 bounds[] = {SMALL_SIZE, MIN(largest, capacity(p, sender->writer))};

	for (size_t i = 0; i < ARRAY_SIZE(bounds) && (!i || bounds[i] > SMALL_SIZE); i++) {
		label larger = label_new(p);

		emit_restore(p, R1, SLOT_SIZE);
		emit_jump_if(p, R1, BPF_JGT, (s32)bounds[i], larger);
		emit_bytes(p, sender, &(struct known){KNOWN_NOTHING}, bounds[i], outcomes->lost);
		emit_jump(p, outcomes->written);
		label_place(p, larger);
	}
	emit_tally(p, sender->writer);
	emit_jump(p, outcomes->lost);
}

void emit_channel_write(struct program *p, const struct channel_sender *sender, enum reg data,
			enum reg size, const struct known *known, u32 largest)
{
	emit_save(p, SLOT_ARGUMENT, data);
	if (known->kind != KNOWN_NUMBER) {
		emit_extend(p, size, sizeof(u32), false);
		emit_save(p, SLOT_SIZE, size);
	}

	struct outcomes outcomes = emit_terms(p, sender);

	if (sender->layout.size)
		emit_typed(p, sender, known, outcomes.lost);
	else if (known->kind == KNOWN_NUMBER)
		emit_bytes(p, sender, known, MIN((u64)known->value, GIB), outcomes.lost);
	else
		emit_any_bytes(p, sender, largest, &outcomes);
	emit_result(p, sender, &outcomes);
}

void emit_channel_write_words(struct program *p, const struct channel_sender *sender, enum reg data)
{
	emit_save(p, SLOT_ARGUMENT, data);

	struct outcomes outcomes = emit_terms(p, sender);

	emit_record_open(p, sender->writer, sender->layout.size, outcomes.lost);
	emit_restore(p, R1, SLOT_ARGUMENT);
	for (s32 offset = 0; offset < (s32)sender->layout.size; offset += sizeof(u64)) {
		emit_load(p, R2, R1, offset, sizeof(u64));
		emit_store(p, R0, RECORD_FIELD(FORMAT_PREFIX + offset), sizeof(u64), R2);
	}
	emit_record_close(p, sender->writer, sender->layout.size);
	emit_result(p, sender, &outcomes);
}

/* Formats the text into the open record. R0 = the helper's result. */
static void emit_format(struct program *p, enum print_source source, u32 count)
{
	emit_restore(p, R1, SLOT_RECORD);
	emit_alu(p, R1, BPF_ADD, RECORD_FIELD(HEADER_END));
	emit_set(p, R2, TEXT_MAX);
	emit_restore(p, R3, SLOT_ARGUMENT);
	emit_set(p, R5, count * sizeof(u64));
	if (source == PRINT_FROM_POINTER) {
		emit_restore(p, R4, SLOT_FIRST_FREE);
		emit_restore(p, R5, SLOT_FIRST_FREE + 1);
	} else if (!count) {
		emit_set(p, R4, 0);
	} else if (source == PRINT_FROM_SLOTS) {
		emit_slot_address(p, R4, SLOT_FIRST_FREE + count - 1);
	} else {
		emit_address(p, R4, R3, sizeof(u64));
	}
	if (source == PRINT_FROM_ARRAY)
		emit_load(p, R3, R3, 0, sizeof(u64));
	emit_call(p, BPF_FUNC_snprintf);
}

void emit_channel_print(struct program *p, const struct channel_sender *sender,
			enum print_source source, u32 count)
{
	struct outcomes outcomes = emit_terms(p, sender);
	label formatted = label_new(p);

	emit_record_open(p, sender->writer, HEADER_SIZE + TEXT_MAX, outcomes.lost);
	emit_format(p, source, count);
	emit_jump_if(p, R0, BPF_JSGT, 0, formatted);
	emit_record_cancel(p, sender->writer);
	emit_tally(p, sender->writer);
	emit_jump(p, outcomes.lost);

	label_place(p, formatted);
	emit_move(p, R1, R0);
	emit_clamp(p, R1, TEXT_MAX);
	emit_address(p, R2, R1, HEADER_SIZE);
	emit_restore(p, R0, SLOT_RECORD);
	emit_header(p, R0, R1, 0);
	emit_record_close_short(p, sender->writer, R2, HEADER_SIZE + TEXT_MAX);
	emit_result(p, sender, &outcomes);
}

u32 reservation_bound(const struct known *size)
{
	return size->kind == KNOWN_NUMBER ? MIN((u64)size->value, GIB) : RESERVATION_MAX;
}

void emit_channel_reserve(struct program *p, const struct channel_sender *sender, u32 map,
			  enum reg size, const struct known *known,
			  const struct area *discard_buffer)
{
	const struct layout *layout = &sender->layout;
	u32 bound = reservation_bound(known);
	label fits = label_new(p);

	emit_save(p, SLOT_ARGUMENT, size);

	struct outcomes outcomes = emit_terms(p, sender);

	emit_restore(p, R1, SLOT_ARGUMENT);
	emit_jump_if(p, R1, BPF_JLE, (s32)bound, fits);
	emit_tally(p, sender->writer);
	emit_jump(p, outcomes.lost);
	label_place(p, fits);
	if (sender->writer->ring_set) {
		emit_record_open(p, sender->writer, HEADER_SIZE + MAX(bound, layout->size),
				 outcomes.lost);
		/* What earlier records left there would pass for more strings behind a first. */
		if (layout->size)
			emit_clear(p, layout);
		emit_restore(p, R0, SLOT_RECORD);
	} else {
		emit_cpu_area(p, discard_buffer, outcomes.lost);
	}
	emit_restore(p, R1, SLOT_ARGUMENT);
	emit_header(p, R0, R1, map);
	emit_alu(p, R0, BPF_ADD, RECORD_FIELD(HEADER_END));
	emit_jump(p, outcomes.done);

	label_place(p, outcomes.written);
	label_place(p, outcomes.lost);
	emit_set(p, R0, 0);
	label_place(p, outcomes.done);
}

void emit_channel_submit(struct program *p, const struct channel_sender *sender, u32 bound)
{
	if (!sender->writer->ring_set) {
		emit_tally(p, sender->writer);
		return;
	}
	if (sender->layout.size) {
		emit_set(p, R0, sender->layout.size);
	} else {
		emit_restore(p, R0, SLOT_RECORD);
		emit_load(p, R0, R0, RECORD_FIELD(HEADER_LOCATOR), sizeof(u32));
		emit_alu(p, R0, BPF_RSH, 16);
	}
	emit_alu(p, R0, BPF_ADD, HEADER_SIZE);
	emit_record_close_short(p, sender->writer, R0,
				HEADER_SIZE + MAX(bound, sender->layout.size));
}
