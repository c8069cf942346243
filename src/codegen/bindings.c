#include "codegen/bindings.h"

#include "abi/stubs.h"
#include "codegen/guard.h"
#include "codegen/histogram.h"
#include "codegen/record.h"

/* Each of these leaves a result in R0, or jumps to ZERO for that result. */

static void emit_scope_stub(struct program *p, const struct bindings *bindings, u32 operation,
			    label zero)
{
	if (operation == STUB_IN_SCOPE) {
		emit_scope_guard(p, bindings->terms, zero);
	} else {
		emit_save(p, SLOT_ARGUMENT, R1);
		emit_task_guard(p, SLOT_ARGUMENT, zero);
	}
	emit_set(p, R0, 1);
}

static void emit_area_stub(struct program *p, const struct area *area, u32 operation, label zero)
{
	if (area && operation == STUB_AREA) {
		emit_area(p, R0, area, 0);
	} else if (area && operation == STUB_AREA_AT) {
		emit_area_at(p, area, R1);
	} else if (area && operation == STUB_CPU_AREA) {
		emit_cpu_area(p, area, zero);
	} else {
		if (area) {
			emit_save(p, SLOT_ARGUMENT, R1);
			emit_histogram_add(p, area);
		}
		emit_jump(p, zero);
	}
}

static void emit_record_stub(struct program *p, const struct record_binding *record, u32 operation,
			     label zero)
{
	if (record->writer && operation == STUB_RECORD_OPEN) {
		emit_record_open(p, record->writer, record->payload_max, zero);
		return;
	}
	if (record->writer && operation == STUB_RECORD_CLOSE) {
		emit_save(p, SLOT_RECORD, R2);
		emit_record_close_short(p, record->writer, R3, record->payload_max);
	} else if (record->writer && operation == STUB_RECORD_LOSE) {
		emit_tally(p, record->writer);
	} else if (record->writer) {
		emit_save(p, SLOT_RECORD, R1);
		emit_record_cancel(p, record->writer);
	}
	emit_jump(p, zero);
}

static void emit_splice(struct program *p, const struct splice_binding *splice, label zero)
{
	if (!splice->emit) {
		emit_jump(p, zero);
		return;
	}
	emit_save(p, SLOT_ARGUMENT, R2);
	splice->emit(p, splice->data);
}

void emit_private_stub(struct program *p, const struct bindings *bindings, u32 operation, u32 index)
{
	label zero = label_new(p), done = label_new(p);

	switch ((enum private_stub)operation) {
	case STUB_RUN_STATE:
		emit_area(p, R0, &p->runtime->shared, 0);
		return;
	case STUB_CURRENT_IDS:
		emit_current_ids(p);
		return;
	case STUB_TASK_TID:
		emit_task_tid(p, R1);
		return;
	case STUB_DOORBELL:
		emit_doorbell(p);
		return;
	case STUB_HISTOGRAM_COUNT:
		emit_histogram_count(p, R1, R2);
		emit_set(p, R0, 0);
		return;
	case STUB_IN_SCOPE:
	case STUB_TASK_IN_SCOPE:
		emit_scope_stub(p, bindings, operation, zero);
		break;
	case STUB_AREA:
	case STUB_AREA_AT:
	case STUB_CPU_AREA:
	case STUB_HISTOGRAM_ADD:
		emit_area_stub(p, bindings->areas[index], operation, zero);
		break;
	case STUB_RECORD_OPEN:
	case STUB_RECORD_CLOSE:
	case STUB_RECORD_CANCEL:
	case STUB_RECORD_LOSE:
		emit_record_stub(p, &bindings->records[index], operation, zero);
		break;
	case STUB_SPLICE:
		emit_splice(p, &bindings->splices[index], zero);
	}
	emit_jump(p, done);
	label_place(p, zero);
	emit_set(p, R0, 0);
	label_place(p, done);
}
