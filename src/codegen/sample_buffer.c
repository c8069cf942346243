#include "codegen/sample_buffer.h"

#include "codegen/channel.h"
#include "codegen/hit.h"
#include "codegen/record.h"

#include <errno.h>

#define SAMPLE_BUFFER_COUNT 8 /* and one more, which stays empty */
#define SAMPLE_BUFFER_DATA_MAX 1024

struct sample_buffer {
	u64 holder; /* 0 while it is free */
	u64 size;
	u8 data[2 * SAMPLE_BUFFER_DATA_MAX]; /* the verifier cannot tell that a sum of two sizes is
						small */
};

struct error *sample_buffers_init(struct area *sample_buffers, const struct runtime *runtime)
{
	return area_init(sample_buffers, "weir_samples",
			 (SAMPLE_BUFFER_COUNT + 1) * sizeof(struct sample_buffer),
			 runtime->cpu_count);
}

struct format *sample_buffer_format(const struct format *hit)
{
	struct format *format = format_copy(hit);

	format_append(format, &(struct field){
				      .name = format_find(hit, "data") ? "sample_data" : "data",
				      .kind = FIELD_BYTES,
				      .place = FIELD_DATA_LOC,
				      .size = sizeof(u32),
			      });
	return format;
}

/*
 * At FOUND, BUFFER is the one that this run holds. Else it is the empty one, HOLDER is this run's
 * mark, and SLOT_SCRATCH points to the first.
 */
static void emit_search(struct program *p, const struct area *sample_buffers,
			const struct stream_writer *writer, enum reg buffer, enum reg holder,
			label found, label missing)
{
	emit_cpu_area(p, sample_buffers, missing);
	emit_save(p, SLOT_SCRATCH, R0);
	emit_call(p, BPF_FUNC_get_current_pid_tgid);
	emit_extend(p, R0, sizeof(u32), false);
	emit_set(p, holder, (writer->stream->index + 1ULL) << 32);
	emit_alu_reg(p, holder, BPF_OR, R0);
	emit_restore(p, buffer, SLOT_SCRATCH);
	for (int i = 0; i < SAMPLE_BUFFER_COUNT; i++) {
		emit_load(p, R0, buffer, MEMBER(struct sample_buffer, holder));
		emit_jump_if_reg(p, R0, BPF_JEQ, holder, found);
		emit_alu(p, buffer, BPF_ADD, sizeof(struct sample_buffer));
	}
}

void emit_sample_buffer_append(struct program *p, const struct area *sample_buffers,
			       const struct stream_writer *writer, enum reg data, enum reg size)
{
	label found = label_new(p), full = label_new(p), done = label_new(p);

	emit_save(p, SLOT_ARGUMENT, data);
	emit_extend(p, size, sizeof(int), false);
	emit_save(p, SLOT_RECORD, size);
	emit_search(p, sample_buffers, writer, R4, R2, found, full);
	emit_restore(p, R4, SLOT_SCRATCH);
	for (int i = 0; i < SAMPLE_BUFFER_COUNT; i++) {
		emit_set(p, R0, 0);
		emit_atomic(p, R4, MEMBER(struct sample_buffer, holder), BPF_CMPXCHG, R2);
		emit_jump_if(p, R0, BPF_JEQ, 0, found);
		emit_alu(p, R4, BPF_ADD, sizeof(struct sample_buffer));
	}
	label_place(p, full);
	emit_set(p, R0, -ENOSPC);
	emit_jump(p, done);

	label_place(p, found);
	emit_restore(p, R2, SLOT_RECORD);
	emit_load(p, R0, R4, MEMBER(struct sample_buffer, size));
	emit_move(p, R3, R0);
	emit_alu_reg(p, R3, BPF_ADD, R2);
	emit_address(p, R1, R4, offsetof(struct sample_buffer, data));
	emit_clamp(p, R0, SAMPLE_BUFFER_DATA_MAX);
	emit_alu_reg(p, R1, BPF_ADD, R0);
	emit_set(p, R0, -ENOSPC);
	emit_jump_if(p, R2, BPF_JGT, SAMPLE_BUFFER_DATA_MAX, done);
	emit_jump_if(p, R3, BPF_JGT, SAMPLE_BUFFER_DATA_MAX, done);
	emit_store(p, R4, MEMBER(struct sample_buffer, size), R3);
	emit_restore(p, R3, SLOT_ARGUMENT);
	emit_call(p, BPF_FUNC_probe_read_kernel);
	label_place(p, done);
}

void emit_sample_buffer_find(struct program *p, const struct area *sample_buffers,
			     const struct stream_writer *writer, enum reg buffer)
{
	label found = label_new(p), missing = label_new(p);

	emit_search(p, sample_buffers, writer, buffer, R2, found, missing);
	emit_jump(p, found);
	label_place(p, missing);
	emit_return(p);
	label_place(p, found);
}

static u32 locator_base(const struct field *field)
{
	return field->place == FIELD_REL_LOC ? field->offset + sizeof(u32) : 0;
}

/*
 * Gives FIELD the SIZE bytes at FROM, puts them at offset END of the record's format, and moves
 * END.
 */
static void emit_append(struct program *p, const struct field *field, enum reg from, enum reg size,
			enum reg end)
{
	emit_move(p, R3, from);
	emit_clamp(p, size, SAMPLE_BUFFER_DATA_MAX);
	emit_restore(p, R1, SLOT_RECORD);
	emit_move(p, R2, size);
	emit_alu(p, R2, BPF_LSH, 16);
	emit_alu_reg(p, R2, BPF_ADD, end);
	emit_alu(p, R2, BPF_SUB, (s32)locator_base(field));
	emit_store(p, R1, RECORD_FIELD(field->offset), sizeof(u32), R2);
	emit_alu(p, R1, BPF_ADD, RECORD_FIELD(0));
	emit_alu_reg(p, R1, BPF_ADD, end);
	emit_move(p, R2, size);
	emit_call(p, BPF_FUNC_probe_read_kernel);
	emit_alu_reg(p, end, BPF_ADD, size);
}

/* R0 = where a tracepoint has the bytes of a dynamic field, and SIZE = how many. */
static void emit_find_dynamic(struct program *p, const struct field *field, enum reg size)
{
	emit_restore(p, R0, SLOT_CONTEXT);
	emit_load(p, R1, R0, (s32)field->offset, sizeof(u16));
	emit_load(p, size, R0, (s32)(field->offset + sizeof(u16)), sizeof(u16));
	emit_alu(p, R1, BPF_ADD, (s32)locator_base(field));
	emit_alu_reg(p, R0, BPF_ADD, R1);
}

/* The new field takes the place where a tracepoint's own dynamic data begins, so that is moved. */
void emit_buffered_hit(struct program *p, const struct probe *probe,
		       const struct stream_writer *writer, enum reg buffer)
{
	const struct format *format = writer->stream->format;
	u32 end = format->size;
	label lost = label_new(p);

	vector_each(field, &format->fields)
		end += field->place == FIELD_INLINE ? 0 : SAMPLE_BUFFER_DATA_MAX;
	emit_record_open(p, writer, end - FORMAT_PREFIX, lost);
	emit_hit_fields(p, probe);
	emit_set(p, R9, format->size);
	vector_each(field, &probe->format->fields) {
		if (field->place != FIELD_INLINE) {
			emit_find_dynamic(p, field, R8);
			emit_append(p, field, R0, R8, R9);
		}
	}
	emit_address(p, R3, buffer, offsetof(struct sample_buffer, data));
	emit_load(p, R8, buffer, MEMBER(struct sample_buffer, size));
	emit_append(p, vector_last(&format->fields), R3, R8, R9);
	emit_address(p, R0, R9, -FORMAT_PREFIX);
	emit_record_close_short(p, writer, R0, end - FORMAT_PREFIX);
	label_place(p, lost);
}

void emit_sample_buffer_release(struct program *p, enum reg buffer)
{
	emit_store_value(p, buffer, MEMBER(struct sample_buffer, size), 0);
	emit_store_value(p, buffer, MEMBER(struct sample_buffer, holder), 0);
}
