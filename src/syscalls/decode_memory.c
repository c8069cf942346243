/* What pointers point to: structs and arrays by their tables, strings, and sets of numbers. */
#include "syscalls/decoders.h"

#include <linux/magic.h>

#define PIDFS_MAGIC 0x50494446

static struct call_piece better_of(struct call_piece first, struct call_piece retried)
{
	return first.data || (first.is_unreadable && !retried.data) ? first : retried;
}

struct call_piece source_piece(const struct value_source *source, enum piece_part part)
{
	struct bytes pieces = source->pieces, retried = source->retried;
	struct call_piece piece = piece_next(&pieces, source->argument | part);

	return piece.data ? piece : better_of(piece, piece_next(&retried, source->argument | part));
}

struct call_piece source_next_element(struct value_source *source)
{
	u8 name = source->argument | PART_ELEMENT;

	return better_of(piece_next(&source->pieces, name), piece_next(&source->retried, name));
}

static void print_up_to_nul(struct printer *printer, const u8 *text, size_t size, bool is_cut)
{
	size_t length = size ? strnlen((const char *)text, size) : 0;

	print_string(printer, text, length, is_cut && length == size);
}

static void decode_value(struct printer *printer, const struct syscall_type *type,
			 struct cursor from)
{
	if (type->shape == SHAPE_STRUCT) {
		print_open(printer, '{');
		for (const struct syscall_member *member = type->members;
		     member < type->members + type->count; member++) {
			struct cursor rest = from;

			cursor_take(&rest, member->offset);
			print_key(printer, member->name);
			decode_value(printer, member->type, rest);
		}
		print_close(printer, '}');
	} else if (type->shape == SHAPE_CHARS) {
		print_up_to_nul(printer, from.at, MIN(from.left, type->size), false);
	} else if (type->shape == SHAPE_SIGSET) {
		decode_signal_set(printer, cursor_read(&from, u64));
	} else if (type->shape == SHAPE_SIGINFO) {
		decode_signal_info(printer, from);
	} else {
		print_number(printer, type, cursor_read_number(&from, type->size));
	}
}

static void decode_array(struct printer *printer, const struct syscall_type *type,
			 struct call_piece piece)
{
	print_open(printer, '[');
	for (struct cursor items = cursor_over(piece.data, piece.size); items.left >= type->size;) {
		print_item(printer);
		decode_value(printer, type, cursor_split(&items, type->size));
	}
	if (piece.is_cut)
		print_more(printer);
	print_close(printer, ']');
}

static void decode_bits(struct printer *printer, struct call_piece piece)
{
	print_open(printer, '[');
	for (size_t bit = 0; bit < 8 * piece.size; bit++) {
		if (piece.data[bit / 8] >> bit % 8 & 1) {
			print_item(printer);
			buffer_add_unsigned(printer->out, bit);
		}
	}
	if (piece.is_cut)
		print_more(printer);
	print_close(printer, ']');
}

void decode_target(struct printer *printer, const struct syscall_type *target, bool is_array,
		   struct call_piece piece)
{
	struct cursor cursor = cursor_over(piece.data, piece.size);

	switch (target->shape) {
	case SHAPE_OPTION:
	case SHAPE_BYTES:
		if (target->shape == SHAPE_OPTION && piece.size == sizeof(int) && !piece.is_cut)
			buffer_add_signed(printer->out, cursor_read(&cursor, int));
		else
			print_string(printer, piece.data, piece.size, piece.is_cut);
		break;
	case SHAPE_STRING:
	case SHAPE_NAME:
	case SHAPE_PATH:
		print_up_to_nul(printer, piece.data, piece.size, piece.is_cut);
		break;
	case SHAPE_FD_SET:
	case SHAPE_CPU_SET:
		decode_bits(printer, piece);
		break;
	case SHAPE_SOCKADDR:
		decode_socket_address(printer, piece);
		break;
	default:
		if (is_array)
			decode_array(printer, target, piece);
		else if (piece.size < target->size)
			print_word(printer, "...");
		else
			decode_value(printer, target, cursor);
	}
}

void decode_vectors(struct printer *printer, struct value_source source, struct call_piece vectors)
{
	struct cursor cursor = cursor_over(vectors.data, vectors.size);

	print_open(printer, '[');
	while (cursor.left >= 2 * printer->word_size) {
		u64 base = cursor_read_number(&cursor, printer->word_size);
		struct call_piece data = source_next_element(&source);

		print_item(printer);
		print_open(printer, '{');
		print_key(printer, "iov_base");
		if (!print_if_missing(printer, data, base))
			print_string(printer, data.data, data.size, data.is_cut);
		print_key(printer, "iov_len");
		buffer_add_unsigned(printer->out, cursor_read_number(&cursor, printer->word_size));
		print_close(printer, '}');
	}
	if (vectors.is_cut)
		print_more(printer);
	print_close(printer, ']');
}

/* Strings one after the other, each with its NUL. */
static void decode_new_argv(struct printer *printer, struct call_piece strings)
{
	print_open(printer, '[');
	for (size_t at = 0, length; at < strings.size; at += length + 1) {
		length = strnlen((const char *)strings.data + at, strings.size - at);
		print_item(printer);
		print_string(printer, strings.data + at, length, at + length == strings.size);
	}
	if (strings.is_cut)
		print_more(printer);
	print_close(printer, ']');
}

static bool argv_has_gaps(struct value_source source)
{
	struct call_piece element;

	if (source_piece(&source, PART_END).is_unreadable)
		return true;
	if (!source.pieces.size)
		return true;
	do
		element = source_next_element(&source);
	while (element.data);
	return element.is_unreadable;
}

void decode_argv(struct printer *printer, struct value_source source, u64 address)
{
	struct call_piece as_received = source_piece(&source, PART_NEW_ARGV);
	struct call_piece end = source_piece(&source, PART_END);

	if (as_received.data && argv_has_gaps(source)) {
		decode_new_argv(printer, as_received);
		return;
	}

	struct call_piece element = source_next_element(&source);

	if (!element.data && !element.is_unreadable && print_if_missing(printer, end, address))
		return;
	print_open(printer, '[');
	for (; element.data || element.is_unreadable; element = source_next_element(&source)) {
		print_item(printer);
		if (!print_if_missing(printer, element, 0))
			print_string(printer, element.data, element.size, element.is_cut);
	}
	if (!end.data)
		print_more(printer);
	print_close(printer, ']');
}

/* Files that are in no folder are named as /proc names them. */
static const char *kind_of_pathless(u32 magic)
{
	return magic == SOCKFS_MAGIC   ? "socket:["
	       : magic == PIPEFS_MAGIC ? "pipe:["
	       : magic == NSFS_MAGIC   ? "ns:["
	       : magic == PIDFS_MAGIC  ? "pidfd:["
				       : NULL;
}

void add_descriptor_path(struct buffer *out, struct call_piece file)
{
	struct cursor names = cursor_over(file.data, file.size);
	struct descriptor_file facts = cursor_read(&names, struct descriptor_file);
	const char *kind = kind_of_pathless(facts.magic);

	if (kind) {
		buffer_add_text(out, kind);
		buffer_add_unsigned(out, facts.inode);
		buffer_add_char(out, ']');
		return;
	}
	if (facts.magic == ANON_INODE_FS_MAGIC) {
		buffer_add_text(out, "anon_inode:");
		buffer_add_text(out, cursor_string(&names));
		return;
	}
	buffer_add_text(out, file.is_cut ? "..." : names.left ? "" : "/");
	for (size_t end = names.left, start; end; end = start) {
		const u8 *nul = memrchr(names.at, '\0', end - 1);

		start = nul ? nul - names.at + 1 : 0;
		buffer_add_char(out, '/');
		buffer_add(out, names.at + start, end - 1 - start);
	}
	if (!facts.links)
		buffer_add_text(out, " (deleted)");
}
