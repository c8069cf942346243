#include "codegen/hit.h"

#include "codegen/predicate.h"
#include "codegen/record.h"
#include "probe/registers.h"
#include "syscalls/table.h"

/* The kernel builds no larger sample for a tracepoint. */
#define TRACEPOINT_SIZE_MAX 8192

static bool has_dynamic_fields(const struct format *format)
{
	vector_each(field, &format->fields)
		if (field->place != FIELD_INLINE)
			return true;
	return false;
}

/* The kernel refuses a load that reaches beyond a tracepoint's last field. */
static void copy_fixed_part(struct program *p, u32 end)
{
	emit_restore(p, R0, SLOT_RECORD);
	emit_restore(p, R1, SLOT_CONTEXT);
	for (u32 offset = FORMAT_PREFIX, size = sizeof(u64); offset < end; offset += size) {
		while (offset + size > end)
			size /= 2;
		emit_load(p, R2, R1, offset, size);
		emit_store(p, R0, RECORD_FIELD(offset), size, R2);
	}
}

/* R0 = how far this hit's dynamic fields reach beyond its fixed part. */
static void measure_dynamic_part(struct program *p, const struct format *format)
{
	emit_restore(p, R1, SLOT_CONTEXT);
	emit_set(p, R0, format->size);
	vector_each(field, &format->fields) {
		if (field->place == FIELD_INLINE)
			continue;

		/* R0 += max(end - R0, 0), with no branch for the verifier to multiply. */
		emit_load(p, R3, R1, field->offset, sizeof(u16));
		emit_load(p, R4, R1, field->offset + sizeof(u16), sizeof(u16));
		emit_alu_reg(p, R3, BPF_ADD, R4);
		if (field->place == FIELD_REL_LOC)
			emit_alu(p, R3, BPF_ADD, field->offset + sizeof(u32));
		emit_move(p, R4, R0);
		emit_alu_reg(p, R4, BPF_SUB, R3);
		emit_alu_reg(p, R3, BPF_SUB, R0);
		emit_alu(p, R4, BPF_ARSH, 63);
		emit_alu_reg(p, R3, BPF_AND, R4);
		emit_alu_reg(p, R0, BPF_ADD, R3);
	}
	emit_alu(p, R0, BPF_SUB, (s32)format->size);
}

/* Fills the bytes by which LAYOUT is longer than the probe's own format, of OWN_SIZE. */
static void fill_added_fields(struct program *p, const struct hit_layout *layout, u32 own_size)
{
	if (!layout->added.count)
		return;
	emit_restore(p, R1, SLOT_RECORD);
	for (u32 offset = own_size; offset % sizeof(u64); offset++)
		emit_store_value(p, R1, RECORD_FIELD(offset), 1, 0);
	vector_each(field, &layout->added) {
		if (expression_is_string(field->expression)) {
			emit_string(p, field->expression, SLOT_RECORD, RECORD_FIELD(field->offset),
				    field->size);
			continue;
		}
		emit_number(p, field->expression, NO_FAULT);
		emit_restore(p, R1, SLOT_RECORD);
		emit_store(p, R1, RECORD_FIELD(field->offset), sizeof(u64), R0);
	}
}

/* Copies the dynamic data, of the size in SLOT_SCRATCH, to behind the added fields. */
static void copy_dynamic_part(struct program *p, const struct format *own, u32 added_size)
{
	emit_restore(p, R0, SLOT_RECORD);
	vector_each(field, &own->fields) {
		if (field->place == FIELD_INLINE || !added_size)
			continue;
		emit_load(p, R1, R0, RECORD_FIELD(field->offset), sizeof(u16));
		emit_alu(p, R1, BPF_ADD, (s32)added_size);
		emit_store(p, R0, RECORD_FIELD(field->offset), sizeof(u16), R1);
	}
	emit_address(p, R1, R0, RECORD_FIELD(own->size + added_size));
	emit_restore(p, R2, SLOT_SCRATCH);
	emit_restore(p, R3, SLOT_CONTEXT);
	emit_alu(p, R3, BPF_ADD, (s32)own->size);
	emit_call(p, BPF_FUNC_probe_read_kernel);
}

static void record_dynamic_hit(struct program *p, const struct format *own,
			       const struct hit_layout *layout, const struct stream_writer *writer,
			       label done)
{
	u32 fixed = layout->format->size - FORMAT_PREFIX;
	u32 room = MIN(TRACEPOINT_SIZE_MAX, writer->ring_set->ring_size / 4);
	label too_large = label_new(p);

	emit_record_open(p, writer, fixed + room, done);
	copy_fixed_part(p, own->size);
	fill_added_fields(p, layout, own->size);
	measure_dynamic_part(p, own);
	emit_jump_if(p, R0, BPF_JGT, (s32)room, too_large);
	emit_save(p, SLOT_SCRATCH, R0);
	copy_dynamic_part(p, own, layout->format->size - own->size);
	emit_restore(p, R0, SLOT_SCRATCH);
	emit_alu(p, R0, BPF_ADD, (s32)fixed);
	emit_record_close_short(p, writer, R0, fixed + room);
	emit_jump(p, done);

	label_place(p, too_large);
	emit_record_cancel(p, writer);
	emit_tally(p, writer);
}

/* The ring is not cleared, and what older records left there has no place in the padding. */
static void clear_padding(struct program *p, const struct format *format)
{
	u32 cleared = 0;

	emit_restore(p, R0, SLOT_RECORD);
	vector_each(field, &format->fields) {
		u32 word = field->offset / sizeof(u64) * sizeof(u64);

		if (field->size < sizeof(u64) && word != cleared)
			emit_store_value(p, R0, RECORD_FIELD(cleared = word), sizeof(u64), 0);
	}
}

static void fetch_value(struct program *p, const struct probe *probe, const struct field *field)
{
	const struct value *value = probe_value(probe, field->name);
	struct value_location location =
		value ? value_location(value, p->site->index) : (struct value_location){};

	/* A system call's tracepoint holds whole registers, whatever their types. */
	if (p->site->is_one_call)
		location.size = sizeof(u64);
	emit_fetch(p, location, NO_FAULT);
}

static void fetch_fields(struct program *p, const struct probe *probe)
{
	size_t value_count = probe->format->fields.count - probe->fetched.count;

	clear_padding(p, probe->format);
	vector_each(field, &probe->format->fields) {
		size_t index = field - probe->format->fields.items;

		if (index < value_count)
			fetch_value(p, probe, field);
		else
			emit_argument(p, probe, index - value_count, NO_FAULT);
		emit_restore(p, R1, SLOT_RECORD);
		emit_store(p, R1, RECORD_FIELD(field->offset), field->size, R0);
	}
}

void emit_hit_fields(struct program *p, const struct probe *probe)
{
	if (p->site->hook == HOOK_TRACEPOINT)
		copy_fixed_part(p, probe->format->size);
	else
		fetch_fields(p, probe);
}

void emit_imitated_context(struct program *p, const struct probe *probe)
{
	s32 start = -(s32)p->above_slots;

	/* The prefix has a struct trace_entry's type and pid. */
	emit_call(p, BPF_FUNC_get_current_task_btf);
	emit_load(p, R0, R0, program_offset(p, "task_struct", "pid"), sizeof(u32));
	emit_alu(p, R0, BPF_LSH, 32);
	emit_alu(p, R0, BPF_OR, probe->imitated_id);
	emit_store(p, FP, start, sizeof(u64), R0);
	vector_each(field, &probe->format->fields) {
		fetch_value(p, probe, field);
		emit_store(p, FP, start + (s32)field->offset,
			   field->offset % sizeof(u64) ? field->size : sizeof(u64), R0);
	}
}

void emit_imitated_registers(struct program *p)
{
	s32 start = -(s32)p->above_slots;

	emit_address(p, R1, FP, start);
	emit_set(p, R2, p->above_slots);
	emit_restore(p, R3, SLOT_CONTEXT);
	emit_load(p, R3, R3, c_convention.arguments[0], sizeof(u64));
	emit_call(p, BPF_FUNC_probe_read_kernel);

	/* A system call has its arguments in other registers than a function has. */
	for (size_t i = 0; i < SYSCALL_ARGUMENTS_MAX; i++) {
		emit_load(p, R1, FP, start + register_of_syscall_argument(i, false), sizeof(u64));
		emit_store(p, FP, start + c_convention.arguments[i], sizeof(u64), R1);
	}
}

void emit_extended_hit(struct program *p, const struct probe *probe,
		       const struct hit_layout *layout, const struct stream_writer *writer)
{
	const struct format *format = layout->format;
	u32 size = format ? format->size - FORMAT_PREFIX : 0;
	label done = label_new(p);

	if (!writer->ring_set) {
		emit_tally(p, writer);
	} else if (format && has_dynamic_fields(probe->format)) {
		record_dynamic_hit(p, probe->format, layout, writer, done);
	} else {
		emit_record_open(p, writer, size, done);
		if (format) {
			emit_hit_fields(p, probe);
			fill_added_fields(p, layout, probe->format->size);
		}
		emit_record_close(p, writer, size);
	}
	label_place(p, done);
}

void emit_hit(struct program *p, const struct probe *probe, const struct stream_writer *writer)
{
	emit_extended_hit(p, probe, &(struct hit_layout){probe->format}, writer);
}
