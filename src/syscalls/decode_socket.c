/* Socket addresses, and messages with their control data. */
#include "syscalls/decoders.h"
#include "syscalls/message.h"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <sys/socket.h>

static void print_ip_address(struct printer *printer, const char *key, int family,
			     const void *address)
{
	char text[INET6_ADDRSTRLEN];

	inet_ntop(family, address, text, sizeof(text));
	print_key(printer, key);
	print_string(printer, text, strlen(text), false);
}

/* An abstract name starts with a NUL, shown as @, and takes all the bytes. */
static void print_unix_path(struct printer *printer, struct cursor path)
{
	char name[256] = {};
	size_t size = MIN(path.left, sizeof(name) - 1);

	cursor_copy(&path, name, size);
	if (name[0])
		size = strlen(name);
	else
		name[0] = '@';
	print_key(printer, "sun_path");
	print_string(printer, name, size, false);
}

void decode_socket_address(struct printer *printer, struct call_piece piece)
{
	struct cursor whole = cursor_over(piece.data, piece.size), rest = whole;
	sa_family_t family = cursor_read(&rest, sa_family_t);

	print_open(printer, '{');
	if (!rest.overrun)
		print_member(printer, "sa_family", &family_type, family);
	if (family == AF_INET && whole.left >= offsetof(struct sockaddr_in, sin_zero)) {
		print_signed_member(printer, "sin_port", ntohs(cursor_read(&rest, u16)));
		print_ip_address(printer, "sin_addr", family, rest.at);
	} else if (family == AF_INET6 && whole.left >= sizeof(struct sockaddr_in6)) {
		struct sockaddr_in6 address = cursor_read(&whole, struct sockaddr_in6);

		print_signed_member(printer, "sin6_port", ntohs(address.sin6_port));
		print_ip_address(printer, "sin6_addr", family, &address.sin6_addr);
		if (address.sin6_scope_id)
			print_signed_member(printer, "sin6_scope_id", address.sin6_scope_id);
	} else if (family == AF_NETLINK && whole.left >= sizeof(struct sockaddr_nl)) {
		struct sockaddr_nl address = cursor_read(&whole, struct sockaddr_nl);

		print_signed_member(printer, "nl_pid", address.nl_pid);
		print_key(printer, "nl_groups");
		print_hex(printer, address.nl_groups);
	} else if (family == AF_UNIX && rest.left) {
		print_unix_path(printer, rest);
	} else if (rest.left) {
		print_key(printer, "sa_data");
		print_string(printer, rest.at, rest.left, piece.is_cut);
	}
	print_close(printer, '}');
}

static void print_control_data(struct printer *printer, int level, int type, struct cursor data)
{
	static const struct syscall_type int_type = {SHAPE_SIGNED, sizeof(int)};

	if (level == SOL_SOCKET)
		print_member(printer, "cmsg_type", &control_type_type, type);
	else
		print_signed_member(printer, "cmsg_type", type);
	print_key(printer, "cmsg_data");
	if (level == SOL_SOCKET && type == SCM_RIGHTS) {
		decode_target(printer, &int_type, true, (struct call_piece){data.at, data.left});
	} else if (level == SOL_SOCKET && type == SCM_CREDENTIALS) {
		print_open(printer, '{');
		print_signed_member(printer, "pid", cursor_read(&data, int));
		print_signed_member(printer, "uid", cursor_read(&data, u32));
		print_signed_member(printer, "gid", cursor_read(&data, u32));
		print_close(printer, '}');
	} else {
		print_string(printer, data.at, data.left, false);
	}
}

static void decode_control(struct printer *printer, struct call_piece piece)
{
	struct cursor cursor = cursor_over(piece.data, piece.size);
	size_t header_size = printer->word_size + 2 * sizeof(int);

	print_open(printer, '[');
	while (cursor.left >= header_size) {
		u64 length = cursor_read_number(&cursor, printer->word_size);
		int level = cursor_read(&cursor, int), type = cursor_read(&cursor, int);

		if (length < header_size)
			break;
		print_item(printer);
		print_open(printer, '{');
		print_member(printer, "cmsg_level", &socket_level_type, level);
		print_control_data(printer, level, type,
				   cursor_split(&cursor, MIN(length - header_size, cursor.left)));
		print_close(printer, '}');
		cursor_take(&cursor, -length % printer->word_size);
	}
	if (piece.is_cut)
		print_more(printer);
	print_close(printer, ']');
}

void decode_message(struct printer *printer, const struct value_source *source,
		    struct call_piece header)
{
	struct cursor cursor = cursor_over(header.data, header.size);
	struct call_piece name = source_piece(source, PART_INNER);
	struct call_piece vectors = source_piece(source, PART_VECTORS);
	struct call_piece control = source_piece(source, PART_CONTROL);
	u64 words[MESSAGE_LENGTH + 1];

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = cursor_read_number(&cursor, printer->word_size);
	print_open(printer, '{');
	print_key(printer, "msg_name");
	if (!print_if_missing(printer, name, words[MESSAGE_NAME]))
		decode_socket_address(printer, name);
	print_key(printer, "msg_iov");
	if (!print_if_missing(printer, vectors, words[MESSAGE_VECTORS]))
		decode_vectors(printer, *source, vectors);
	if (words[MESSAGE_CONTROL_LENGTH]) {
		print_key(printer, "msg_control");
		if (!print_if_missing(printer, control, words[MESSAGE_CONTROL]))
			decode_control(printer, control);
	}
	print_member(printer, "msg_flags", &message_flags_type, words[MESSAGE_FLAGS]);
	print_close(printer, '}');
}
