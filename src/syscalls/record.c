#include "syscalls/record.h"

#include "base/cursor.h"

#define FIELD(label, member, ...)                                                         \
	{                                                                                 \
		label, .offset = FORMAT_PREFIX + offsetof(struct syscall_record, member), \
		       .size = sizeof(((struct syscall_record *)0)->member), __VA_ARGS__  \
	}

static const struct field call_fields[] = {
	FIELD("number", number, .is_signed = true),
	FIELD("abi", abi),
	FIELD("flags", flags),
	FIELD("args", arguments, .element_size = sizeof(u64)),
	FIELD("copied", pieces, .kind = FIELD_BYTES, .place = FIELD_DATA_LOC),
	FIELD("ret", result, .is_signed = true),
	FIELD("start_ns", start),
};

static const struct field signal_fields[] = {
	{"signal", .offset = FORMAT_PREFIX, .size = sizeof(int), .is_signed = true},
	{"code", .offset = FORMAT_PREFIX + 8, .size = sizeof(int), .is_signed = true},
	{"details", .kind = FIELD_BYTES, .offset = FORMAT_PREFIX + 16,
	 .size = SIGNAL_INFO_SIZE - 16},
};

static const struct field thread_end_fields[] = {
	{"wait_status", .offset = FORMAT_PREFIX, .size = sizeof(int)},
};

static const struct {
	const char *name;
	const struct field *fields;
	size_t field_count;
} declarations[] = {
	[SYSCALL_STREAM_ENTRY] = {SYSCALL_ENTRY_STREAM, call_fields, ARRAY_SIZE(call_fields) - 2},
	[SYSCALL_STREAM_EXIT] = {"weir:syscall_exit", call_fields, ARRAY_SIZE(call_fields)},
	[SYSCALL_STREAM_SIGNAL] = {"weir:signal", signal_fields, ARRAY_SIZE(signal_fields)},
	[SYSCALL_STREAM_THREAD_END] = {"weir:exit", thread_end_fields,
				       ARRAY_SIZE(thread_end_fields)},
};

const char *syscall_stream_name(enum syscall_stream kind)
{
	return declarations[kind].name;
}

struct format *syscall_stream_format(enum syscall_stream kind)
{
	struct format *format = format_new();

	for (size_t i = 0; i < declarations[kind].field_count; i++)
		format_add(format, &declarations[kind].fields[i]);
	return format;
}

struct syscall_streams syscall_streams_find(const struct recording *recording)
{
	struct syscall_streams streams;

	for (enum syscall_stream kind = 0; kind < SYSCALL_STREAM_NONE; kind++)
		streams.of_kind[kind] = recording_find_stream(recording, declarations[kind].name);
	return streams;
}

void call_read(struct call *call, struct bytes raw, bool is_exit)
{
	struct syscall_record *record = &call->record;
	struct cursor fixed = cursor_over(raw.data, raw.size), rest = fixed;

	cursor_take(&fixed, FORMAT_PREFIX);
	cursor_copy(&fixed, record, SYSCALL_ENTRY_SIZE);
	record->result = is_exit ? cursor_read(&fixed, s64) : 0;
	record->start = is_exit ? cursor_read(&fixed, u64) : 0;
	if (record->abi >= ABI_COUNT)
		record->abi = ABI_ARM;

	cursor_take(&rest, record->pieces & 0xffff);
	rest = cursor_split(&rest, record->pieces >> 16);

	struct bytes pieces = {rest.at, rest.left}, none = {};

	call->syscall = syscall_by_number(record->abi, record->number);
	call->has_returned = is_exit;
	call->entry_pieces = is_exit ? none : pieces;
	call->exit_pieces = is_exit ? pieces : none;
}

struct call_piece piece_next(struct bytes *pieces, u8 name)
{
	struct cursor cursor = cursor_over(pieces->data, pieces->size);
	struct call_piece piece = {};

	while (cursor.left && !piece.data && !piece.is_unreadable) {
		struct piece_header header = cursor_read(&cursor, struct piece_header);
		const u8 *data = cursor_take(&cursor, header.size);

		if (cursor.overrun || header.name != name)
			continue;
		if (header.flags & PIECE_UNREADABLE)
			piece.is_unreadable = true;
		else
			piece = (struct call_piece){data, header.size, header.flags & PIECE_CUT};
	}
	*pieces = (struct bytes){cursor.at, cursor.left};
	return piece;
}
