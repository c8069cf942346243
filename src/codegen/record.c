#include "codegen/record.h"

#include "abi/registers.h"
#include "base/units.h"
#include "codegen/task.h"
#include "codegen/trailer.h"
#include "codegen/user_task.h"

/* A claim fails only if another program takes this CPU's ring within a dozen instructions. */
#define CLAIM_ATTEMPTS 3
/* The reader is woken each time this share of a ring has been written, or this many bytes. */
#define WAKE_UPS_PER_LAP 8
#define WAKE_UP_BYTES MIB

static u32 size_without_trailers(u32 payload_size)
{
	return sizeof(struct record) + ROUND_UP(payload_size, 8);
}

void emit_tally(struct program *p, const struct stream_writer *writer)
{
	label done = label_new(p);

	emit_cpu_area(p, &p->runtime->tallies, done);
	emit_alu(p, R0, BPF_ADD, (s32)(writer->stream->index * sizeof(struct tally_entry)));
	emit_set(p, R1, 1);
	emit_atomic(p, R0, MEMBER(struct tally_entry, count), BPF_ADD, R1);
	if (writer->ring_set) {
		emit_load(p, R1, R0, MEMBER(struct tally_entry, since));
		emit_jump_if(p, R1, BPF_JNE, 0, done);
		emit_save(p, SLOT_SCRATCH, R0);
		emit_call(p, BPF_FUNC_ktime_get_ns);
		emit_restore(p, R1, SLOT_SCRATCH);
		emit_store(p, R1, MEMBER(struct tally_entry, since), R0);
	}
	label_place(p, done);
}

void emit_doorbell(struct program *p)
{
	emit_map(p, R1, p->runtime->doorbell);
	emit_state(p, R2, running);
	emit_set(p, R3, 1);
	emit_set(p, R4, BPF_RB_FORCE_WAKEUP);
	emit_call(p, BPF_FUNC_ringbuf_output);
}

/* Publishes RECORD, and leaves its position in R0. Clobbers only R3 beside. */
static void emit_seal(struct program *p, enum reg record, u16 stream)
{
	emit_store_value(p, record, MEMBER(struct record, stream), stream);
	emit_load(p, R0, record, MEMBER(struct record, seal));
	emit_set(p, R3, p->runtime->secret);
	emit_alu_reg(p, R3, BPF_XOR, R0);
#if defined(__x86_64__)
	emit_store(p, record, MEMBER(struct record, seal), R3); /* stores are seen in order */
#else
	emit_atomic(p, record, MEMBER(struct record, seal), BPF_XCHG, R3);
#endif
}

/*
 * One attempt on the ring in SLOT_SCRATCH. At CLAIMED, SLOT_RECORD is set; else it falls through.
 */
static void emit_claim(struct program *p, const struct ring_set *ring_set, s32 span, label claimed,
		       label full)
{
	label retry = label_new(p);

	emit_restore(p, R1, SLOT_SCRATCH);
	emit_load(p, R0, R1, MEMBER(struct ring, head));
	emit_load(p, R2, R1, MEMBER(struct ring, tail));
	emit_address(p, R3, R0, span);
	emit_move(p, R4, R3);
	emit_alu_reg(p, R4, BPF_SUB, R2);
	emit_jump_if(p, R4, BPF_JSGT, (s32)ring_set->ring_size, full);
	emit_move(p, R4, R0);
	emit_atomic(p, R1, MEMBER(struct ring, head), BPF_CMPXCHG, R3);
	emit_jump_if_reg(p, R0, BPF_JNE, R4, retry);

	emit_alu(p, R4, BPF_AND, (s32)ring_set->ring_size - 8);
	emit_alu_reg(p, R1, BPF_ADD, R4);
	emit_alu(p, R1, BPF_ADD, offsetof(struct ring, data));
	emit_store(p, R1, MEMBER(struct record, seal), R0);
	emit_store_value(p, R1, MEMBER(struct record, span), span);
	emit_save(p, SLOT_RECORD, R1);
	emit_call(p, BPF_FUNC_ktime_get_ns);
	emit_restore(p, R1, SLOT_RECORD);
	emit_store(p, R1, MEMBER(struct record, time), R0);

	/* If a record has been claimed behind this one meanwhile, it may bear an earlier time. */
	emit_restore(p, R2, SLOT_SCRATCH);
	emit_load(p, R2, R2, MEMBER(struct ring, head));
	emit_load(p, R3, R1, MEMBER(struct record, seal));
	emit_alu(p, R3, BPF_ADD, span);
	emit_jump_if_reg(p, R2, BPF_JEQ, R3, claimed);
	emit_seal(p, R1, STREAM_CANCELLED);
	label_place(p, retry);
}

/* R0 = where the site was hit, or 0 where the kernel does not say. */
static void emit_ip(struct program *p)
{
	const struct site *site = p->site;
	s32 ip = program_offset(p, "pt_regs", PT_REGS_IP);

	if (site->is_syscall && site->hook == HOOK_TP_BTF && p->has_context &&
	    !p->may_be_imitated) {
		/* The first argument is the registers, which saves a call. */
		emit_restore(p, R0, SLOT_CONTEXT);
		emit_load(p, R0, R0, 0, 8);
		emit_load(p, R0, R0, ip, 8);
	} else if (site->is_syscall) {
		emit_user_registers(p);
		emit_load(p, R0, R0, ip, 8);
	} else if (!p->has_context || site->hook == HOOK_RAW_TRACEPOINT ||
		   site->hook == HOOK_TP_BTF) {
		emit_set(p, R0, 0);
	} else if (site->hook == HOOK_FENTRY) {
		emit_restore(p, R1, SLOT_CONTEXT);
		emit_call(p, BPF_FUNC_get_func_ip);
	} else if (site->hook == HOOK_TRACEPOINT) {
		/* The kernel keeps a pointer to the registers in the bytes that it hides. */
		emit_restore(p, R0, SLOT_CONTEXT);
		emit_peek(p, R0, 0, 8);
		emit_peek(p, R0, ip, 8);
	} else {
		emit_restore(p, R0, SLOT_CONTEXT);
		emit_load(p, R0, R0, ip, 8);
		if (site->skipped && !site->is_return)
			emit_alu(p, R0, BPF_SUB, (s32)site->skipped);
	}
}

static struct error *check_room(const struct stream_writer *writer, u32 span)
{
	const char *name = writer->stream->name;

	if (span > RECORD_MAX)
		return error_new("a record of %s can take %s with its stack, and the limit is %s",
				 name, show_size(span).text, show_size(RECORD_MAX).text);
	if (span > writer->ring_set->ring_size)
		return error_hint(
			error_usage("a record of %s can take %s, which is more than its ring", name,
				    show_size(span).text),
			"use at least -m %u", (2U << (31 - __builtin_clz(span))) / getpagesize());
	return NULL;
}

void emit_record_open(struct program *p, const struct stream_writer *writer, u32 payload_max,
		      label lost)
{
	u32 span = size_without_trailers(payload_max) + trailers_size(p, writer);
	label claimed = label_new(p), full = label_new(p);

	if (writer->ring_set) {
		program_fail(p, check_room(writer, span));
		span += trailers_spare(p, writer, span);
		emit_cpu_area(p, &writer->ring_set->rings, full);
		emit_save(p, SLOT_SCRATCH, R0);
		for (int attempt = 0; attempt < CLAIM_ATTEMPTS; attempt++)
			emit_claim(p, writer->ring_set, (s32)span, claimed, full);
	}
	label_place(p, full);
	emit_tally(p, writer);
	emit_jump(p, lost);

	label_place(p, claimed);
	emit_current_ids(p);
	emit_restore(p, R1, SLOT_RECORD);
	emit_store(p, R1, offsetof(struct record, tid), sizeof(u64), R0);
	emit_ip(p);
	emit_move(p, R1, R0);
	emit_restore(p, R0, SLOT_RECORD);
	emit_store(p, R0, MEMBER(struct record, ip), R1);
}

/* Gives back what the record does not use, unless another has been claimed behind it. */
static void emit_trim(struct program *p, const struct ring_set *ring_set)
{
	label done = label_new(p);

	emit_cpu_area(p, &ring_set->rings, done);
	emit_move(p, R5, R0);
	emit_restore(p, R1, SLOT_RECORD);
	emit_load(p, R2, R1, MEMBER(struct record, seal));
	emit_load(p, R0, R1, MEMBER(struct record, span));
	emit_load(p, R3, R1, MEMBER(struct record, size));
	emit_alu_reg(p, R0, BPF_ADD, R2);
	emit_alu_reg(p, R2, BPF_ADD, R3);
	emit_move(p, R4, R0);
	emit_atomic(p, R5, MEMBER(struct ring, head), BPF_CMPXCHG, R2);
	emit_jump_if_reg(p, R0, BPF_JNE, R4, done);
	emit_store(p, R1, MEMBER(struct record, span), R3);
	label_place(p, done);
}

static void emit_hand_over(struct program *p, const struct ring_set *ring_set, u16 stream)
{
	label done = label_new(p);

	emit_restore(p, R1, SLOT_RECORD);
	emit_load(p, R4, R1, MEMBER(struct record, span));
	emit_seal(p, R1, stream);
	emit_alu_reg(p, R4, BPF_ADD, R0);
	emit_alu_reg(p, R4, BPF_XOR, R0);
	emit_jump_if(p, R4, BPF_JLT,
		     (s32)MIN(ring_set->ring_size / WAKE_UPS_PER_LAP, WAKE_UP_BYTES), done);
	emit_doorbell(p);
	label_place(p, done);
}

static void emit_finish(struct program *p, const struct stream_writer *writer, u32 payload_max,
			bool is_short)
{
	if (!writer->ring_set)
		return;
	emit_trailers(p, writer, size_without_trailers(payload_max));
	if (is_short || trailers_vary(p, writer))
		emit_trim(p, writer->ring_set);
	emit_hand_over(p, writer->ring_set, writer->stream->index);
}

void emit_record_close(struct program *p, const struct stream_writer *writer, u32 payload_max)
{
	emit_restore(p, R1, SLOT_RECORD);
	emit_store_value(p, R1, MEMBER(struct record, payload_size), (s32)payload_max);
	emit_store_value(p, R1, MEMBER(struct record, size),
			 (s32)size_without_trailers(payload_max));
	emit_finish(p, writer, payload_max, false);
}

void emit_record_close_short(struct program *p, const struct stream_writer *writer, enum reg size,
			     u32 payload_max)
{
	label fits = label_new(p);

	emit_move(p, R0, size);
	emit_jump_if(p, R0, BPF_JLE, (s32)payload_max, fits);
	emit_set(p, R0, payload_max);
	label_place(p, fits);
	emit_restore(p, R1, SLOT_RECORD);
	emit_store(p, R1, MEMBER(struct record, payload_size), R0);
	emit_alu(p, R0, BPF_ADD, sizeof(struct record) + 7);
	emit_alu(p, R0, BPF_AND, ~7);
	emit_store(p, R1, MEMBER(struct record, size), R0);
	emit_finish(p, writer, payload_max, true);
}

void emit_record_cancel(struct program *p, const struct stream_writer *writer)
{
	if (!writer->ring_set)
		return;
	emit_restore(p, R1, SLOT_RECORD);
	emit_store_value(p, R1, MEMBER(struct record, size), sizeof(struct record));
	emit_trim(p, writer->ring_set);
	emit_hand_over(p, writer->ring_set, STREAM_CANCELLED);
}
