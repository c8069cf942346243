#include "syscalls/printer.h"

#include "base/text.h"

#include <fcntl.h>
#include <sys/wait.h>

#define FIRST_REALTIME_SIGNAL 32
#define LAST_SIGNAL 64

void print_item(struct printer *printer)
{
	if (printer->needs_comma) {
		memcpy(buffer_room(printer->out, 2), ", ", 2);
		printer->out->size += printer->is_json ? 1 : 2;
	}
	printer->needs_comma = true;
}

void print_key_with(struct printer *printer, const char *key, const char *suffix)
{
	print_item(printer);
	print_word_edge(printer);
	buffer_add_text(printer->out, key);
	if (suffix)
		buffer_add_text(printer->out, suffix);
	buffer_add(printer->out, printer->is_json ? "\":" : ": ", 2);
}

void print_key(struct printer *printer, const char *key)
{
	print_key_with(printer, key, NULL);
}

void print_open(struct printer *printer, char bracket)
{
	buffer_add_char(printer->out, bracket);
	printer->needs_comma = false;
}

void print_close(struct printer *printer, char bracket)
{
	buffer_add_char(printer->out, bracket);
	printer->needs_comma = true;
}

void print_word(struct printer *printer, const char *word)
{
	print_word_edge(printer);
	buffer_add_text(printer->out, word);
	print_word_edge(printer);
}

static void add_hex(struct buffer *out, u64 value)
{
	if (value)
		buffer_add_text(out, "0x");
	buffer_add_hex(out, value);
}

static void add_octal(struct buffer *out, u64 value)
{
	int shift = 6;

	while (shift < 63 && value >> (shift + 3))
		shift += 3;
	buffer_add_char(out, '0');
	for (; shift >= 0; shift -= 3)
		buffer_add_char(out, (char)('0' + (value >> shift & 7)));
}

void print_hex(struct printer *printer, u64 value)
{
	print_word_edge(printer);
	add_hex(printer->out, value);
	print_word_edge(printer);
}

void print_address(struct printer *printer, u64 address)
{
	if (address)
		print_hex(printer, address);
	else
		buffer_add_text(printer->out, printer->is_json ? "null" : "NULL");
}

void print_string(struct printer *printer, const void *text, size_t size, bool is_cut)
{
	printer->has_cut |= is_cut;
	if (printer->is_json) {
		printer->quote(printer->out, text, size);
		return;
	}
	buffer_add_char(printer->out, '"');
	text_escape(printer->out, text, size, '"');
	buffer_add_char(printer->out, '"');
	if (is_cut)
		buffer_add_text(printer->out, "...");
}

void print_more(struct printer *printer)
{
	printer->has_cut = true;
	if (printer->is_json)
		return;
	print_item(printer);
	buffer_add_text(printer->out, "...");
}

bool print_if_missing(struct printer *printer, struct call_piece piece, u64 address)
{
	if (piece.is_unreadable) {
		print_word_edge(printer);
		buffer_add_text(printer->out, address ? "<unreadable " : "<unreadable");
		if (address)
			add_hex(printer->out, address);
		buffer_add_char(printer->out, '>');
		print_word_edge(printer);
	} else if (!piece.data) {
		print_address(printer, address);
	}
	return !piece.data;
}

/* Appends the names that apply, and returns the bits that none of them explains. */
static u64 add_names(struct buffer *out, const struct syscall_type *type, u64 value)
{
	u64 explained = 0;

	for (const struct syscall_constant *constant = type->constants;
	     constant < type->constants + type->count; constant++) {
		if ((value & constant->mask) != constant->value || explained & constant->mask)
			continue;
		if (explained)
			buffer_add_char(out, '|');
		buffer_add_text(out, constant->name);
		explained |= constant->mask;
	}
	return value & ~explained;
}

static const char *name_of(const struct syscall_type *type, u64 value)
{
	u64 mask = ~0ULL >> (64 - 8 * type->size);

	for (size_t i = 0; i < type->count; i++)
		if ((type->constants[i].value & mask) == value)
			return type->constants[i].name;
	return NULL;
}

static void add_flags(struct buffer *out, const struct syscall_type *type, u64 value)
{
	size_t start = out->size;
	u64 rest = add_names(out, type, value);
	bool is_named = out->size > start;

	if (is_named && !rest)
		return;
	if (is_named)
		buffer_add_char(out, '|');
	(type->shape == SHAPE_OCTAL ? add_octal : add_hex)(out, rest);
}

void add_signal_name(struct buffer *out, u32 signal)
{
	const char *name = name_of(&signal_name_type, signal);

	if (name) {
		buffer_add_text(out, name);
	} else if (signal >= FIRST_REALTIME_SIGNAL && signal <= LAST_SIGNAL) {
		buffer_add_text(out, "SIGRT_");
		buffer_add_unsigned(out, signal - FIRST_REALTIME_SIGNAL);
	} else {
		buffer_add_signed(out, (s32)signal);
	}
}

void add_wait_status(struct buffer *out, u32 status)
{
	if (WIFEXITED(status)) {
		buffer_add_text(out, "exited with ");
		buffer_add_unsigned(out, WEXITSTATUS(status));
	} else if (WIFCONTINUED(status)) {
		buffer_add_text(out, "continued");
	} else if (WIFSTOPPED(status)) {
		buffer_add_text(out, "stopped by ");
		add_signal_name(out, WSTOPSIG(status));
	} else {
		buffer_add_text(out, "killed by ");
		add_signal_name(out, WTERMSIG(status));
		if (WCOREDUMP(status))
			buffer_add_text(out, " (core dumped)");
	}
}

/* As the kernel encodes it in 32 bits. */
static void add_device(struct buffer *out, u64 device)
{
	buffer_add_unsigned(out, device >> 8 & 0xfff);
	buffer_add_char(out, ':');
	buffer_add_unsigned(out, (device & 0xff) | (device >> 12 & 0xfff00));
}

static void print_as_word(struct printer *printer, const struct syscall_type *type, u64 value)
{
	print_word_edge(printer);
	if (type->shape == SHAPE_MODE)
		add_octal(printer->out, value);
	else if (type->shape == SHAPE_DEVICE)
		add_device(printer->out, value);
	else if (type->shape == SHAPE_SIGNAL)
		add_signal_name(printer->out, value);
	else if (type->shape == SHAPE_WAIT_STATUS)
		add_wait_status(printer->out, value);
	else
		add_flags(printer->out, type, value);
	print_word_edge(printer);
}

void print_number(struct printer *printer, const struct syscall_type *type, u64 value)
{
	u32 unused_bits = 64 - 8 * type->size;
	s64 with_sign = (s64)(value << unused_bits) >> unused_bits;
	const char *name = NULL;

	value = value << unused_bits >> unused_bits;
	if (type->shape == SHAPE_ENUM || type->shape == SHAPE_CODES)
		name = name_of(type, value);
	else if (type->shape == SHAPE_DESCRIPTOR && with_sign == AT_FDCWD)
		name = "AT_FDCWD";

	if (name)
		print_word(printer, name);
	else if (type->shape == SHAPE_UNSIGNED)
		buffer_add_unsigned(printer->out, value);
	else if (type->shape == SHAPE_SIGNED || type->shape == SHAPE_DESCRIPTOR ||
		 type->shape == SHAPE_ENUM)
		buffer_add_signed(printer->out, with_sign);
	else if (type->shape == SHAPE_HEX || type->shape == SHAPE_CODES)
		print_hex(printer, value);
	else if (type->shape == SHAPE_ADDRESS)
		print_address(printer, value);
	else
		print_as_word(printer, type, value);
}

void print_signed_member(struct printer *printer, const char *key, s64 value)
{
	print_key(printer, key);
	buffer_add_signed(printer->out, value);
}

void print_member(struct printer *printer, const char *key, const struct syscall_type *type,
		  u64 value)
{
	print_key(printer, key);
	print_number(printer, type, value);
}
