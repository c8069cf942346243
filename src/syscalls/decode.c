/* A call's arguments and result: which pieces each needs, and which decoder. */
#include "syscalls/decode.h"

#include "base/text.h"
#include "syscalls/decoders.h"

#include <limits.h>

#define KERNEL_ENOTSUPP 524

/* The numbers that the C library does not know. */
static const struct kernel_errno {
	int number;
	const char *name;
	const char *meaning;
} kernel_errnos[] = {
	{ERESTARTSYS, "ERESTARTSYS", "Interrupted; restarts with SA_RESTART"},
	{ERESTARTNOINTR, "ERESTARTNOINTR", "Interrupted; restarts"},
	{ERESTARTNOHAND, "ERESTARTNOHAND", "Interrupted; restarts without a handler"},
	{ERESTART_RESTARTBLOCK, "ERESTART_RESTARTBLOCK", "Interrupted; resumes without a handler"},
	{KERNEL_ENOTSUPP, "ENOTSUPP", "Operation not supported"},
};

static struct kernel_errno describe_errno(int number)
{
	for (size_t i = 0; i < ARRAY_SIZE(kernel_errnos); i++)
		if (kernel_errnos[i].number == number)
			return kernel_errnos[i];
	return (struct kernel_errno){number, strerrorname_np(number), strerrordesc_np(number)};
}

static void add_errno_name(struct buffer *out, struct kernel_errno error)
{
	buffer_add_text(out, error.name ?: "ERRNO_");
	if (!error.name)
		buffer_add_unsigned(out, error.number);
}

static struct value_source input_of(const struct call *call, u8 argument)
{
	return (struct value_source){call->entry_pieces, call->exit_pieces, argument};
}

static struct value_source output_of(const struct call *call, u8 argument)
{
	return (struct value_source){call->exit_pieces, .argument = argument};
}

/* `3</etc/passwd>`; in JSON, another member with _path after KEY. */
static void print_descriptor_path(struct printer *printer, const struct call *call, u8 argument,
				  const char *key)
{
	struct value_source source = input_of(call, argument);
	struct call_piece file = source_piece(&source, PART_FILE);

	if (!file.data)
		return;

	/* The path is put together in the output's spare room, then moved from there. */
	struct buffer *out = printer->out;
	size_t start = out->size;
	char path[PATH_MAX];

	add_descriptor_path(out, file);

	size_t size = MIN(out->size - start, sizeof(path));

	memcpy(path, out->data + start, size);
	out->size = start;
	if (printer->is_json) {
		print_key_with(printer, key, "_path");
		print_string(printer, path, size, false);
	} else {
		buffer_add_char(out, '<');
		text_escape(out, path, size, '>');
		buffer_add_char(out, '>');
	}
}

static u64 length_of(const struct call *call, const struct syscall_type *pointer)
{
	return pointer->length == LENGTH_RESULT ? (u64)call->record.result
						: (u32)call->record.arguments[pointer->argument];
}

static void print_messages(struct printer *printer, const struct value_source *source,
			   struct call_piece first, u64 count)
{
	print_open(printer, '[');
	if (count) {
		print_item(printer);
		decode_message(printer, source, first);
	}
	if (count > 1)
		print_more(printer);
	print_close(printer, ']');
}

static void print_target(struct printer *printer, const struct call *call,
			 const struct syscall_type *pointer, const struct value_source *source)
{
	const struct syscall_type *target = pointer->target;
	u64 address = call->record.arguments[source->argument];

	if (target->shape == SHAPE_ARGV) {
		decode_argv(printer, *source, address);
		return;
	}

	bool is_wrapped = target->shape == SHAPE_SIGSET_ARGUMENT;
	struct call_piece piece = source_piece(source, is_wrapped ? PART_INNER : PART_TARGET);
	struct cursor cursor = cursor_over(piece.data, piece.size);

	if (print_if_missing(printer, piece, address))
		return;
	if (is_wrapped)
		decode_signal_set(printer, cursor_read(&cursor, u64));
	else if (target->shape == SHAPE_IOVEC)
		decode_vectors(printer, *source, piece);
	else if (target->shape == SHAPE_MSGHDR && pointer->length == LENGTH_ONE)
		decode_message(printer, source, piece);
	else if (target->shape == SHAPE_MSGHDR)
		print_messages(printer, source, piece, length_of(call, pointer));
	else
		decode_target(printer, target, pointer->length != LENGTH_ONE, piece);
}

/* `before => after`; in JSON, another member with _after after KEY. */
static void print_change(struct printer *printer, const struct call *call, u8 argument,
			 const struct syscall_type *pointer, const char *key)
{
	struct value_source before = {call->entry_pieces, .argument = argument};
	struct value_source after = output_of(call, argument);
	struct call_piece old = source_piece(&before, PART_TARGET),
			  new = source_piece(&after, PART_TARGET);

	print_target(printer, call, pointer, &before);
	if (!new.data ||
	    (old.data && old.size == new.size && !memcmp(old.data, new.data, new.size)))
		return;
	if (printer->is_json)
		print_key_with(printer, key, "_after");
	else
		buffer_add_text(printer->out, " => ");
	print_target(printer, call, pointer, &after);
}

/* A wait that found no child leaves its status alone. */
static bool is_left_unwritten(const struct call *call, const struct syscall_type *pointer)
{
	return pointer->target->shape == SHAPE_WAIT_STATUS && !call->record.result;
}

static void print_pointer(struct printer *printer, const struct call *call, u8 argument,
			  const struct syscall_type *pointer, const char *key)
{
	struct value_source source = input_of(call, argument);

	if (pointer->flow == FLOW_BOTH) {
		print_change(printer, call, argument, pointer, key);
		return;
	}
	if (is_left_unwritten(call, pointer))
		source = (struct value_source){.argument = argument};
	else if (pointer->flow != FLOW_IN)
		source = (struct value_source){call->exit_pieces, call->entry_pieces, argument};
	print_target(printer, call, pointer, &source);
}

static void print_arguments(struct printer *printer, const struct call *call)
{
	static const char *const unnamed[] = {"arg1", "arg2", "arg3", "arg4", "arg5", "arg6"};
	const u64 *values = call->record.arguments;

	for (u8 i = 0; !call->syscall && i < SYSCALL_ARGUMENTS_MAX; i++) {
		print_key(printer, unnamed[i]);
		print_hex(printer, values[i]);
	}
	for (u8 i = 0; call->syscall && i < call->syscall->argument_count; i++) {
		const char *key = call->syscall->arguments[i].name;
		const struct syscall_type *type =
			type_chosen(call->syscall->arguments[i].type, values);

		if (type->shape == SHAPE_NONE)
			continue;
		print_key(printer, key);
		if (type->shape == SHAPE_POINTER)
			print_pointer(printer, call, i, type, key);
		else
			print_number(printer, type, values[i]);
		if (type->shape == SHAPE_DESCRIPTOR)
			print_descriptor_path(printer, call, i, key);
	}
}

static struct printer printer_for(struct buffer *out, quote_function *quote,
				  const struct call *call)
{
	return (struct printer){out, quote, quote, syscall_tables[call->record.abi].word_size};
}

void call_add_name(struct buffer *out, const struct call *call)
{
	buffer_add_text(out, call->syscall ? call->syscall->name : "syscall_");
	if (!call->syscall)
		buffer_add_signed(out, call->record.number);
}

void call_add_text(struct buffer *out, const struct call *call)
{
	struct printer printer = printer_for(out, NULL, call);

	call_add_name(out, call);
	print_open(&printer, '(');
	print_arguments(&printer, call);
	print_close(&printer, ')');
}

static void add_failure_text(struct buffer *out, int number)
{
	struct kernel_errno error = describe_errno(number);

	buffer_add_text(out,
			number >= ERESTARTSYS && number <= ERESTART_RESTARTBLOCK ? "? " : "-1 ");
	add_errno_name(out, error);
	if (error.meaning) {
		buffer_add_text(out, " (");
		buffer_add_text(out, error.meaning);
		buffer_add_char(out, ')');
	}
}

void call_add_result_text(struct buffer *out, const struct call *call)
{
	if (!call->has_returned || call_never_returns(call)) {
		buffer_add_char(out, '?');
	} else if (call_errno(call)) {
		add_failure_text(out, call_errno(call));
	} else if (!call->syscall) {
		buffer_add_signed(out, call->record.result);
	} else {
		struct printer printer = printer_for(out, NULL, call);
		const struct syscall_type *type =
			type_chosen(call->syscall->result, call->record.arguments);

		print_number(&printer, type, call->record.result);
		if (type->shape == SHAPE_DESCRIPTOR)
			print_descriptor_path(&printer, call, PIECE_OF_RESULT, NULL);
	}
}

void call_add_json(struct buffer *out, quote_function *quote, const struct call *call)
{
	struct printer printer = printer_for(out, quote, call);
	int failure = call_errno(call);

	print_key(&printer, "name");
	print_word_edge(&printer);
	call_add_name(out, call);
	print_word_edge(&printer);
	print_key(&printer, "args");
	print_open(&printer, '{');
	print_arguments(&printer, call);
	print_close(&printer, '}');

	print_key(&printer, "ret");
	if (call->has_returned)
		buffer_add_signed(out, failure ? -1 : call->record.result);
	else
		buffer_add_text(out, "null");
	print_descriptor_path(&printer, call, PIECE_OF_RESULT, "ret");
	print_key(&printer, "errno");
	if (failure) {
		print_word_edge(&printer);
		add_errno_name(out, describe_errno(failure));
		print_word_edge(&printer);
	} else {
		buffer_add_text(out, "null");
	}
	if (printer.has_cut) {
		print_key(&printer, "cut");
		buffer_add_text(out, "true");
	}
}

bool syscall_sample_add_text(struct buffer *out, const struct syscall_streams *streams,
			     const struct event *event)
{
	enum syscall_stream kind = syscall_stream_of(streams, event);
	struct call call;

	if (kind == SYSCALL_STREAM_SIGNAL) {
		signal_add_text(out, event->sample.raw);
	} else if (kind == SYSCALL_STREAM_THREAD_END) {
		thread_end_add_text(out, event->sample.raw);
	} else if (kind != SYSCALL_STREAM_NONE) {
		call_read(&call, event->sample.raw, kind == SYSCALL_STREAM_EXIT);
		call_add_text(out, &call);
		if (call.has_returned) {
			buffer_add_text(out, " = ");
			call_add_result_text(out, &call);
		}
	}
	return kind != SYSCALL_STREAM_NONE;
}
