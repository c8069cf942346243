/* memcached's text, meta and binary protocols: the name of the first command. */
#include "protocols/parser.h"

#include <ctype.h>

#define KEY_MAX 250
#define EXTRAS_MAX 20
#define BINARY_REQUEST 0x80
#define BINARY_REPLY 0x81

static const struct text_command {
	const char *names;
	/* A letter for each argument that is needed, `w` for a word and `n` for a number. */
	const char *arguments;
	size_t optional;
} text_commands[] = {
	{"get gets", "w", SIZE_MAX},
	{"gat gats", "nw", SIZE_MAX},
	{"set add replace append prepend", "wnnn", 1},
	{"cas", "wnnnn", 1},
	{"incr decr touch", "wn", 1},
	{"delete", "w", 2},
	{"mg md ma me", "w", SIZE_MAX},
	{"ms", "wn", SIZE_MAX},
	{"mn version quit", "", 0},
	{"stats flush_all", "", 3},
	{"verbosity cache_memlimit", "n", 1},
	{"slabs lru lru_crawler", "w", 4},
};

/* By opcode. */
static const char *const binary_commands[] = {
	"get",	     "set",	  "add",
	"replace",   "delete",	  "incr",
	"decr",	     "quit",	  "flush",
	"getq",	     "noop",	  "version",
	"getk",	     "getkq",	  "append",
	"prepend",   "stat",	  "setq",
	"addq",	     "replaceq",  "deleteq",
	"incrq",     "decrq",	  "quitq",
	"flushq",    "appendq",	  "prependq",
	"verbosity", "touch",	  "gat",
	"gatq",	     NULL,	  "sasl_list_mechs",
	"sasl_auth", "sasl_step", "gatk",
	"gatkq",
};

static bool arguments_fit(const struct text_command *command, struct cursor line)
{
	for (const char *kind = command->arguments; *kind; kind++) {
		struct bytes word = scan_word(&line);

		if (!word.size || word.size > KEY_MAX ||
		    (*kind == 'n' && !word_is_made_of(word, "-0123456789")))
			return false;
	}
	for (size_t count = 0; line.left; count++)
		if (count == command->optional || scan_word(&line).size > KEY_MAX)
			return false;
	return true;
}

static struct bytes text_command_name(const struct exchange *exchange)
{
	struct cursor request = cursor_over_bytes(exchange->request);
	struct cursor line;
	bool is_whole = scan_line(&request, &line);
	struct bytes typed = scan_word(&line);

	/* Only a long list of keys runs past the prefix. */
	if (!is_whole && !(exchange->is_cut && word_is_in(typed, "get gets gat gats")))
		return (struct bytes){};
	/* Clients end lines with CRLF. A bare LF is believed only if nothing follows it. */
	if (request.left && line.at[line.left] != '\r')
		return (struct bytes){};
	for (size_t i = 0; i < ARRAY_SIZE(text_commands); i++) {
		struct bytes name = word_find(typed, text_commands[i].names);

		if (name.size && !memcmp(name.data, typed.data, name.size) &&
		    arguments_fit(&text_commands[i], line))
			return name;
	}
	return (struct bytes){};
}

bool memcached_is_text(const struct exchange *exchange)
{
	return text_command_name(exchange).size;
}

static const char *binary_command_name(const struct exchange *exchange)
{
	struct cursor request = cursor_over_bytes(exchange->request);
	u8 magic = cursor_read(&request, u8);
	u8 opcode = cursor_read(&request, u8);
	u32 key = scan_big_endian(&request, 2);
	u8 extras = cursor_read(&request, u8);
	u32 reserved = scan_big_endian(&request, 3);
	u32 body = scan_big_endian(&request, 4);

	/* The opaque word and the CAS value. */
	if (!cursor_take(&request, 12) || magic != BINARY_REQUEST || reserved ||
	    opcode >= ARRAY_SIZE(binary_commands) || key > KEY_MAX || extras > EXTRAS_MAX ||
	    body < key + extras)
		return NULL;
	if (cursor_take(&request, body) ? request.left && request.at[0] != BINARY_REQUEST
					: !exchange->is_cut)
		return NULL;
	return binary_commands[opcode];
}

static bool memcached_label(const struct exchange *exchange, struct statements *statements,
			    struct label_draft *draft)
{
	const char *binary = binary_command_name(exchange);
	struct bytes text = text_command_name(exchange);
	struct bytes reply = exchange->reply;

	if (binary && (!reply.size || reply.data[0] == BINARY_REPLY))
		buffer_add_text(&draft->text, binary);
	else if (!reply.size || isupper(reply.data[0]) || isdigit(reply.data[0]))
		buffer_add(&draft->text, text.data, text.size);
	return draft->text.size;
}

const struct protocol_parser memcached_parser = {"memcached", memcached_label};
