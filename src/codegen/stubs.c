#include "codegen/stubs.h"

#include "abi/stubs.h"
#include "codegen/channel.h"
#include "codegen/histogram.h"
#include "codegen/predicate.h"
#include "codegen/record.h"
#include "codegen/sample_buffer.h"
#include "codegen/task.h"
#include "codegen/window.h"

#include <errno.h>

#define WORD_COPY_MAX 128 /* beyond this, a helper copies as fast */

typedef void expander(struct program *p, const struct expansion *expansion);

static void emit_original(struct program *p, const struct expansion *expansion)
{
	emit(p, expansion->routine->code.items[expansion->call->position]);
}

static void *declared(struct program *p, const struct table *table, const struct helper_call *call)
{
	void *found = table_get(table, call->index);

	if (!found)
		program_fail(p,
			     error_new("it uses a channel or histogram that it does not declare"));
	return found;
}

static void expand_emit(struct program *p, const struct expansion *expansion)
{
	const struct channel_sender *sender =
		declared(p, &expansion->wiring->channels, expansion->call);
	const struct known *record = &expansion->call->arguments[1];

	if (!sender)
		return;
	if (!expansion->is_cautious && record->kind == KNOWN_STACK && record->value % 8 == 0 &&
	    sender->layout.size <= WORD_COPY_MAX)
		emit_channel_write_words(p, sender, R2);
	else
		emit_channel_write(p, sender, R2, R0,
				   &(struct known){KNOWN_NUMBER, .value = sender->layout.size}, 0);
}

static void expand_printf(struct program *p, const struct expansion *expansion)
{
	emit_save(p, SLOT_ARGUMENT, R2);
	emit_channel_print(p, expansion->wiring->standard_output, PRINT_FROM_ARRAY,
			   expansion->call->index);
}

static void expand_sampling(struct program *p, const struct expansion *expansion)
{
	emit_state(p, R1, sampling);
	emit_store_value(p, R1, 0, sizeof(u32), expansion->call->index);
	emit_set(p, R0, 0);
}

static void expand_stop(struct program *p, const struct expansion *expansion)
{
	emit_state(p, R1, running);
	emit_store_value(p, R1, 0, sizeof(u32), 0);
	emit_doorbell(p);
	emit_set(p, R0, 0);
}

static void expand_task_ids(struct program *p, const struct expansion *expansion)
{
	emit_current_ids(p);
}

static void expand_window(struct program *p, const struct expansion *expansion)
{
	const struct window_set *set = expansion->wiring->windows;

	emit_save(p, SLOT_ARGUMENT, R2);
	if (expansion->call->operation == WEIR_STUB_WINDOW_BEGIN)
		emit_window_begin(p, set);
	else if (expansion->call->operation == WEIR_STUB_WINDOW_END)
		emit_window_end(p, set);
	else
		emit_window_cancel(p, set);
	emit_set(p, R0, 0);
}

static void expand_trigger(struct program *p, const struct expansion *expansion)
{
	emit_trigger(p, expansion->wiring->triggers, expansion->wiring->name);
	emit_set(p, R0, 0);
}

static void expand_histogram(struct program *p, const struct expansion *expansion)
{
	const struct area *area = declared(p, &expansion->wiring->histograms, expansion->call);

	emit_save(p, SLOT_ARGUMENT, R1);
	if (area)
		emit_histogram_add(p, area);
	emit_set(p, R0, 0);
}

static void expand_output_sample(struct program *p, const struct expansion *expansion)
{
	if (expansion->hits)
		emit_sample_buffer_append(p, &expansion->wiring->sample_buffers, expansion->hits,
					  R1, R2);
	else
		emit_set(p, R0, -ENOENT);
}

static void expand_trace_data(struct program *p, const struct expansion *expansion)
{
	const struct wiring *wiring = expansion->wiring;
	const struct known *arguments = expansion->call->arguments;
	label done = label_new(p);

	emit_extend(p, R1, sizeof(int), true);
	for (u32 index = 0; index < wiring->indexed_senders.count; index++) {
		if (arguments[0].kind == KNOWN_NUMBER && arguments[0].value != index)
			continue;

		label other = label_new(p);

		emit_jump_if(p, R1, BPF_JNE, (s32)index, other);
		emit_channel_write(p, wiring->indexed_senders.items[index], R2, R3, &arguments[2],
				   wiring->largest_value);
		emit_jump(p, done);
		label_place(p, other);
	}
	emit_set(p, R0, -ENOENT);
	label_place(p, done);
}

/* Copies to the part [START, START + SIZE) of the buffer that the caller asked for. */
static void emit_info_part(struct program *p, enum reg from, s32 start, s32 size, label done)
{
	emit_move(p, R3, from);
	emit_restore(p, R2, SLOT_RECORD);
	emit_jump_if(p, R2, BPF_JSLE, start, done);
	emit_alu(p, R2, BPF_SUB, start);
	emit_clamp(p, R2, size);
	emit_restore(p, R1, SLOT_ARGUMENT);
	emit_alu(p, R1, BPF_ADD, start);
	emit_call(p, BPF_FUNC_probe_read_kernel);
}

static void expand_task_info(struct program *p, const struct expansion *expansion)
{
	label done = label_new(p);

	emit_save(p, SLOT_ARGUMENT, R1);
	emit_extend(p, R2, sizeof(int), true);
	emit_save(p, SLOT_RECORD, R2);
	emit_current_ids(p);
	emit_alu(p, R0, BPF_RSH, 32);
	emit_save(p, SLOT_SCRATCH, R0);
	emit_slot_address(p, R3, SLOT_SCRATCH);
	emit_info_part(p, R3, 0, sizeof(u32), done);
	emit_call(p, BPF_FUNC_get_current_task);
	emit_address(p, R3, R0, program_offset(p, "task_struct", "comm"));
	emit_info_part(p, R3, sizeof(u32), COMM_SIZE, done);
	label_place(p, done);
	emit_set(p, R0, 0);
}

static void expand_usdt_argument(struct program *p, const struct expansion *expansion)
{
	u32 count = expansion->probe ? probe_argument_count(expansion->probe) : 0;
	label failed = label_new(p), done = label_new(p);

	emit_save(p, SLOT_ARGUMENT, R3);
	for (u32 index = 0; index < count; index++) {
		label other = label_new(p);

		emit_jump_if(p, R2, BPF_JNE, (s32)index, other);
		emit_argument(p, expansion->probe, index, failed);
		emit_restore(p, R1, SLOT_ARGUMENT);
		emit_store(p, R1, 0, sizeof(u64), R0);
		emit_set(p, R0, 0);
		emit_jump(p, done);
		label_place(p, other);
	}
	emit_set(p, R0, -ENOENT);
	emit_store_value(p, R3, 0, sizeof(u64), 0);
	emit_jump(p, done);
	label_place(p, failed);
	emit_set(p, R0, -EFAULT);
	emit_restore(p, R1, SLOT_ARGUMENT);
	emit_store_value(p, R1, 0, sizeof(u64), 0);
	label_place(p, done);
}

static void expand_usdt_size(struct program *p, const struct expansion *expansion)
{
	u32 count = expansion->probe ? expansion->probe->marker_arguments : 0;

	emit_set(p, R0, -ENOENT);
	for (u32 index = 0; index < count; index++) {
		AUTO_FREE char *name = xasprintf("arg%u", index + 1);
		const struct value *value = probe_value(expansion->probe, name);
		label other = label_new(p);

		emit_jump_if(p, R2, BPF_JNE, (s32)index, other);
		emit_set(p, R0, value_location(value, p->site->index).size ?: -ENOENT);
		label_place(p, other);
	}
}

static void expand_usdt_count(struct program *p, const struct expansion *expansion)
{
	emit_set(p, R0, expansion->probe ? probe_argument_count(expansion->probe) : 0);
}

static void expand_usdt_cookie(struct program *p, const struct expansion *expansion)
{
	emit_set(p, R0, 0);
}

/* The registers from R3 on that the format consumes, or else that the code has filled. */
static u32 printk_value_count(const struct helper_call *call)
{
	u32 count = 0;

	if (!call->format)
		while (count < 3 && call->arguments[2 + count].kind != KNOWN_UNSET)
			count++;
	for (const char *at = call->format; at && (at = strchr(at, '%')) && at[1]; at += 2)
		count += at[1] != '%';
	return MIN(count, 3);
}

static void expand_printk(struct program *p, const struct expansion *expansion)
{
	const struct helper_call *call = expansion->call;
	const struct known *format = &call->arguments[0];
	u32 count = printk_value_count(call);

	/* The kernel formats only what is read-only. The loader has warned of this case. */
	if (format->kind == KNOWN_STACK) {
		emit_original(p, expansion);
		return;
	}
	if (call->format)
		emit_area(p, R1, &(struct area){.fd = expansion->routine->formats_map},
			  format->value);
	emit_save(p, SLOT_ARGUMENT, R1);
	if (call->operation == OPERATION_VPRINTK) {
		emit_save(p, SLOT_EXTRA, R3);
		emit_save(p, SLOT_EXTRA + 1, R4);
		emit_channel_print(p, expansion->wiring->printk, PRINT_FROM_POINTER, 0);
		return;
	}
	for (u32 i = 0; i < count; i++)
		emit_save(p, SLOT_EXTRA + count - 1 - i, R3 + i);
	emit_channel_print(p, expansion->wiring->printk, PRINT_FROM_SLOTS, count);
}

/* What a call does with one of the maps that it may be given. Returns false if it cannot use it. */
static bool emit_for_map(struct program *p, const struct expansion *expansion, u32 index)
{
	const struct wiring *wiring = expansion->wiring;
	const struct wired_map *map = &wiring->maps.items[index];
	const struct helper_call *call = expansion->call;

	if (call->operation == WEIR_STUB_SAMPLE_SET) {
		if (!map->own_gate)
			return false;
		emit_area(p, R1, &p->runtime->shared, offsetof(struct run_state, own_gates));
		emit_store_value(p, R1, (s32)((map->own_gate - 1) * sizeof(u32)), sizeof(u32),
				 call->index);
		emit_set(p, R0, 0);
	} else if (call->operation == OPERATION_READ_COUNTER ||
		   call->operation == OPERATION_RING_QUERY ||
		   (call->operation == OPERATION_RING_RESERVE && expansion->is_rehearsal)) {
		emit_map(p, R1, map->fd);
		emit_original(p, expansion);
	} else if (!map->sender) {
		return false;
	} else if (call->operation == OPERATION_PERF_OUTPUT) {
		emit_channel_write(p, map->sender, R4, R5, &call->arguments[4],
				   wiring->largest_value);
	} else if (call->operation == OPERATION_RING_OUTPUT) {
		emit_channel_write(p, map->sender, R2, R3, &call->arguments[2],
				   wiring->largest_value);
	} else {
		emit_channel_reserve(p, map->sender, index, R2, &call->arguments[1],
				     &wiring->discard_buffer);
	}
	return true;
}

static void expand_by_map(struct program *p, const struct expansion *expansion)
{
	const struct helper_call *call = expansion->call;
	enum reg token = R1 + operation_map_argument(call->operation);
	label done = label_new(p);

	for (u32 index = 0; index < expansion->wiring->maps.count; index++) {
		if (!call_may_use(call, expansion->wiring->maps.items[index].type, index))
			continue;

		label other = label_new(p);

		emit_jump_if(p, token, BPF_JNE, MAP_TOKEN(index), other);
		if (emit_for_map(p, expansion, index))
			emit_jump(p, done);
		label_place(p, other);
	}
	emit_set(p, R0, call->operation == OPERATION_RING_RESERVE ? 0 : -ENOENT);
	label_place(p, done);
}

/* The most that the routine may have reserved in a ring buffer; -1 if it never does. */
static s64 largest_reservation(const struct expansion *expansion, u32 map)
{
	s64 largest = -1;

	vector_each(call, &expansion->routine->calls)
		if (call->operation == OPERATION_RING_RESERVE &&
		    call_may_use(call, expansion->wiring->maps.items[map].type, map))
			largest = MAX(largest, (s64)reservation_bound(&call->arguments[1]));
	return largest;
}

static void expand_ring_close(struct program *p, const struct expansion *expansion)
{
	if (expansion->is_rehearsal) {
		emit_original(p, expansion);
		return;
	}

	label done = label_new(p);

	emit_alu(p, R1, BPF_SUB, RECORD_FIELD(HEADER_END));
	emit_save(p, SLOT_RECORD, R1);
	emit_load(p, R2, R1, RECORD_FIELD(HEADER_MAP), sizeof(u32));
	for (u32 index = 0; index < expansion->wiring->maps.count; index++) {
		const struct channel_sender *sender = expansion->wiring->maps.items[index].sender;
		s64 bound = largest_reservation(expansion, index);

		if (bound < 0)
			continue;

		label other = label_new(p);

		emit_jump_if(p, R2, BPF_JNE, (s32)index, other);
		if (expansion->call->operation == OPERATION_RING_SUBMIT)
			emit_channel_submit(p, sender, bound);
		else
			emit_record_cancel(p, sender->writer);
		emit_jump(p, done);
		label_place(p, other);
	}
	label_place(p, done);
	emit_set(p, R0, 0);
}

static const struct {
	expander *expand;
	bool takes_context;
} stubs[OPERATION_COUNT] = {
	[WEIR_STUB_EMIT] = {expand_emit, true},
	[WEIR_STUB_PRINTF] = {expand_printf, true},
	[WEIR_STUB_SAMPLING] = {expand_sampling},
	[WEIR_STUB_STOP] = {expand_stop},
	[WEIR_STUB_TASK_IDS] = {expand_task_ids},
	[WEIR_STUB_WINDOW_BEGIN] = {expand_window, true},
	[WEIR_STUB_WINDOW_END] = {expand_window, true},
	[WEIR_STUB_WINDOW_CANCEL] = {expand_window, true},
	[WEIR_STUB_TRIGGER] = {expand_trigger, true},
	[WEIR_STUB_HISTOGRAM] = {expand_histogram},
	[WEIR_STUB_OUTPUT_SAMPLE] = {expand_output_sample},
	[WEIR_STUB_TRACE_DATA] = {expand_trace_data},
	[WEIR_STUB_TASK_INFO] = {expand_task_info},
	[WEIR_STUB_SAMPLE_SET] = {expand_by_map},
	[STUB_RECORD_OPEN] = {.takes_context = true},
	[STUB_RECORD_CLOSE] = {.takes_context = true},
	[STUB_SPLICE] = {.takes_context = true},
	[OPERATION_PERF_OUTPUT] = {expand_by_map, true},
	[OPERATION_READ_COUNTER] = {expand_by_map},
	[OPERATION_RING_OUTPUT] = {expand_by_map},
	[OPERATION_RING_RESERVE] = {expand_by_map},
	[OPERATION_RING_SUBMIT] = {expand_ring_close},
	[OPERATION_RING_DISCARD] = {expand_ring_close},
	[OPERATION_RING_QUERY] = {expand_by_map},
	[OPERATION_PRINTK] = {expand_printk},
	[OPERATION_VPRINTK] = {expand_printk},
	[OPERATION_USDT_ARGUMENT] = {expand_usdt_argument, true},
	[OPERATION_USDT_SIZE] = {expand_usdt_size},
	[OPERATION_USDT_COUNT] = {expand_usdt_count},
	[OPERATION_USDT_COOKIE] = {expand_usdt_cookie},
};

/* A private stub takes the slots that it likes, so a trial tells how many. */
static u32 count_by_trial(const struct program *p, const struct expansion *expansion)
{
	AUTO(program_free) struct program *trial = program_new(p->runtime, p->site);

	emit_stub(trial, expansion);
	return trial->slot_count;
}

u32 stub_slot_count(const struct program *p, const struct expansion *expansion)
{
	const struct helper_call *call = expansion->call;

	if (expansion->bindings)
		return count_by_trial(p, expansion);
	switch (call->operation) {
	case WEIR_STUB_SAMPLING:
	case WEIR_STUB_SAMPLE_SET:
	case OPERATION_READ_COUNTER:
	case OPERATION_TAIL_CALL:
		return 0;
	case OPERATION_PRINTK:
		return SLOT_EXTRA + printk_value_count(call);
	case OPERATION_VPRINTK:
		return SLOT_EXTRA + 2;
	case OPERATION_PERF_OUTPUT:
		return SLOT_EXTRA + (call->arguments[4].kind != KNOWN_NUMBER);
	case WEIR_STUB_TRACE_DATA:
	case OPERATION_RING_OUTPUT:
		return SLOT_EXTRA + (call->arguments[2].kind != KNOWN_NUMBER);
	default:
		return SLOT_EXTRA;
	}
}

static bool handles_reservation(const struct helper_call *call)
{
	return call->operation == OPERATION_RING_RESERVE ||
	       call->operation == OPERATION_RING_SUBMIT;
}

/* Only the program's own function has the context saved. Room for a stack depends on having it. */
static bool has_saved_context(const struct expansion *expansion)
{
	vector_each(call, &expansion->routine->calls)
		if (call->position >= expansion->main_size &&
		    (call == expansion->call ||
		     (handles_reservation(call) && handles_reservation(expansion->call))))
			return false;
	return true;
}

void emit_stub(struct program *p, const struct expansion *expansion)
{
	u32 operation = expansion->call->operation;

	p->has_context = has_saved_context(expansion);
	p->may_be_imitated = !p->has_context;
	if (!p->has_context && stubs[operation].takes_context &&
	    !(expansion->bindings && expansion->call->arguments[0].kind == KNOWN_NUMBER)) {
		emit_save(p, SLOT_CONTEXT, R1);
		p->has_context = true;
	}
	if (expansion->bindings && operation >= STUB_RUN_STATE && operation <= STUB_SPLICE) {
		p->slot_count = SLOT_FIRST_FREE;
		emit_private_stub(p, expansion->bindings, operation, expansion->call->index);
	} else {
		(stubs[operation].expand ?: emit_original)(p, expansion);
	}
}
