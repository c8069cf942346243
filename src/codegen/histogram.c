#include "codegen/histogram.h"

#include "abi/histogram.h"

/* A search without branches gives the verifier one path, not 64. */
void emit_histogram_bucket(struct program *p, enum reg to, enum reg value)
{
	emit_move(p, R3, value);
	emit_set(p, to, 0);
	for (s32 bit = 5; bit >= 0; bit--) {
		emit_move(p, R4, R3);
		emit_alu(p, R4, BPF_RSH, HISTOGRAM_STEP_BITS + (1 << bit));
		emit_alu(p, R4, BPF_NEG, 0);
		emit_alu(p, R4, BPF_RSH, 63);
		emit_alu(p, R4, BPF_LSH, bit);
		emit_alu_reg(p, R3, BPF_RSH, R4);
		emit_alu_reg(p, to, BPF_ADD, R4);
	}
	emit_alu(p, to, BPF_LSH, HISTOGRAM_STEP_BITS);
	emit_alu_reg(p, to, BPF_ADD, R3);
}

void emit_histogram_count(struct program *p, enum reg counts, enum reg value)
{
	label not_largest = label_new(p), done = label_new(p);

	emit_move(p, R0, counts);
	emit_move(p, R1, value);
	emit_atomic(p, R0, MEMBER(struct histogram_counts, sum), BPF_ADD, R1);
	emit_load(p, R2, R0, MEMBER(struct histogram_counts, max));
	emit_jump_if_reg(p, R1, BPF_JLE, R2, not_largest);
	emit_store(p, R0, MEMBER(struct histogram_counts, max), R1);
	label_place(p, not_largest);

	emit_histogram_bucket(p, R2, R1);
	emit_jump_if(p, R2, BPF_JGE, HISTOGRAM_BUCKETS, done);
	emit_alu(p, R2, BPF_LSH, 3);
	emit_alu_reg(p, R0, BPF_ADD, R2);
	emit_set(p, R1, 1);
	emit_atomic(p, R0, MEMBER(struct histogram_counts, buckets[0]), BPF_ADD, R1);
	label_place(p, done);
}

void emit_histogram_add(struct program *p, const struct area *area)
{
	label done = label_new(p);

	emit_cpu_area(p, area, done);
	emit_restore(p, R1, SLOT_ARGUMENT);
	emit_histogram_count(p, R0, R1);
	label_place(p, done);
}
