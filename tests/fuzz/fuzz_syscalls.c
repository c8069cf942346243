/* The decoders of system calls. The input is a call's ABI, number and values, then its pieces. */
#include "base/cursor.h"
#include "base/text.h"
#include "fuzz.h"
#include "output/json.h"
#include "syscalls/decode.h"

static void quote(struct buffer *out, const char *text, size_t size)
{
	json_text(&(struct json){out}, NULL, text, size);
}

static void require_harmless(const struct buffer *text)
{
	for (size_t at = 0, length; at < text->size; at += length) {
		length = text_character_length(text->data + at, text->size - at);
		if (!length || (u8)text->data[at] < ' ' || text->data[at] == 0x7f)
			abort();
	}
}

static void decode(struct buffer *out, const struct call *call)
{
	call_add_text(out, call);
	call_add_result_text(out, call);
	call_add_json(out, quote, call);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	SCOPED(buffer_deinit) struct buffer out = {};
	struct cursor input = cursor_over(data, size);
	struct bytes whole = {data, size};
	struct call call;

	/* First as it would come from a file, which seldom names a real call. */
	call_read(&call, whole, size % 2);
	decode(&out, &call);
	signal_add_text(&out, whole);
	signal_add_json(&out, whole);
	thread_end_add_text(&out, whole);
	thread_end_add_json(&out, whole);

	call.record.abi = cursor_read(&input, u8) % ABI_COUNT;
	call.record.number = cursor_read(&input, u16) % RULES_PER_ABI;
	call.record.result = cursor_read(&input, s16);
	call.syscall = syscall_by_number(call.record.abi, call.record.number);
	for (size_t i = 0; i < SYSCALL_ARGUMENTS_MAX; i++)
		call.record.arguments[i] = cursor_read(&input, s32);

	size_t wanted = cursor_read(&input, u8) * 2;
	struct cursor at_entry = cursor_split(&input, MIN(wanted, input.left));

	call.entry_pieces = (struct bytes){at_entry.at, at_entry.left};
	call.exit_pieces = (struct bytes){input.at, input.left};
	decode(&out, &call);
	require_harmless(&out);
	return 0;
}
