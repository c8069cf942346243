#include "event/phrase.h"

#include "base/text.h"
#include "event/term.h"

#include <arpa/inet.h>
#include <ctype.h>

#define PHRASES_MAX 64

enum phrase_kind {
	PHRASE_WORDS,
	PHRASE_ADDRESS,
	PHRASE_SOCKET_ADDRESS,
};

struct phrase {
	u32 offset; /* of its field */
	enum phrase_kind kind;
	VECTOR(struct term *) words; /* of conversions that touch, as in "%s%s" */
};

struct phrasebook {
	VECTOR(struct phrase) phrases;
};

/* One conversion in a print fmt's text. */
struct conversion {
	const char *start, *letters, *end;
};

void phrasebook_free(struct phrasebook *book)
{
	if (!book)
		return;
	vector_each(phrase, &book->phrases) {
		vector_each(term, &phrase->words)
			term_free(*term);
		vector_deinit(&phrase->words);
	}
	vector_deinit(&book->phrases);
	free(book);
}

static const struct phrase *phrase_of(const struct phrasebook *book, const struct field *field)
{
	vector_each(phrase, &book->phrases)
		if (phrase->offset == field->offset)
			return phrase;
	return NULL;
}

/* Moves on to the next conversion before END that takes an argument. */
static bool next_conversion(struct conversion *it, const char *end)
{
	do {
		it->start = it->end < end ? memchr(it->end, '%', end - it->end) : NULL;
		if (!it->start)
			return false;
		it->letters = it->start + 1 + strspn(it->start + 1, "#-+ *.0123456789hlLzZ");
		it->end = it->letters + 1;
	} while (*it->letters == '%');
	return true;
}

/* Whether the text calls the conversion by the field's own name, as in "state=%s". */
static bool is_called_so(const char *text, const struct conversion *it, const struct field *field)
{
	const char *end = it->start;
	size_t length = strlen(field->name);

	while (end > text && strchr("=: ", end[-1]))
		end--;
	if ((size_t)(end - text) <= length)
		return false;

	const char *name = end - length;

	return !memcmp(name, field->name, length) && !isalnum((u8)name[-1]) && name[-1] != '_';
}

static bool is_scalar(const struct field *field)
{
	return field->kind == FIELD_INTEGER && !field->element_size;
}

static struct reading next_argument(const char **arguments, const struct format *format)
{
	*arguments += strspn(*arguments, " ");
	if (**arguments != ',')
		return (struct reading){};
	++*arguments;
	return term_parse(arguments, format);
}

/*
 * Words that stand for only a part of a field would hide the rest, unless the kernel does so too.
 */
static struct phrase *start_phrase(struct phrasebook *book, const struct format *format,
				   const struct conversion *it, struct reading argument)
{
	const struct field *field = argument.field;

	if (!field || phrase_of(book, field) || book->phrases.count == PHRASES_MAX)
		return NULL;
	if (*it->letters == 's' && is_scalar(field) &&
	    (argument.is_whole || is_called_so(format->print_fmt, it, field)))
		return vector_push(&book->phrases, {field->offset, PHRASE_WORDS});
	if (text_after(it->letters, "pI") && argument.is_whole && !is_scalar(field))
		return vector_push(&book->phrases,
				   {field->offset, it->letters[2] == 'S' ? PHRASE_SOCKET_ADDRESS
									 : PHRASE_ADDRESS});
	return NULL;
}

struct phrasebook *phrasebook_new(const struct format *format)
{
	if (!format->print_fmt || format->print_fmt[0] != '"')
		return NULL;

	struct phrasebook *book = NEW(struct phrasebook);
	const char *text_end = literal_end(format->print_fmt), *arguments = text_end;
	const char *open_until = NULL; /* where the latest phrase's conversion ends */

	for (struct conversion it = {.end = format->print_fmt}; next_conversion(&it, text_end);) {
		for (const char *at = it.start; at < it.letters; at++)
			if (*at == '*')
				term_free(next_argument(&arguments, format).term);

		struct reading argument = next_argument(&arguments, format);
		bool continues = it.start == open_until && argument.field &&
				 argument.field->offset == vector_last(&book->phrases)->offset;
		struct phrase *phrase = continues ? vector_last(&book->phrases)
						  : start_phrase(book, format, &it, argument);

		if (phrase) {
			vector_push(&phrase->words, argument.term);
			open_until = it.end;
		} else {
			term_free(argument.term);
		}
	}
	if (!book->phrases.count)
		phrasebook_free(TAKE(book));
	return book;
}

static bool add_words(struct buffer *out, const struct phrase *phrase, u64 value)
{
	size_t start = out->size;

	vector_each(term, &phrase->words) {
		if (!term_add_text(out, *term, value)) {
			out->size = start;
			break;
		}
	}
	return out->size > start;
}

static bool add_address(struct buffer *out, const void *address, size_t size)
{
	char text[INET6_ADDRSTRLEN];

	if (size != sizeof(struct in_addr) && size != sizeof(struct in6_addr))
		return false;
	buffer_add_text(out, inet_ntop(size == sizeof(struct in_addr) ? AF_INET : AF_INET6, address,
				       text, sizeof(text)));
	return true;
}

static bool add_socket_address(struct buffer *out, struct bytes bytes)
{
	union {
		struct sockaddr_in four;
		struct sockaddr_in6 six;
	} address = {.six = {}};

	memcpy(&address, bytes.data, MIN(bytes.size, sizeof(address)));
	if (address.four.sin_family == AF_INET) {
		add_address(out, &address.four.sin_addr, sizeof(struct in_addr));
	} else if (address.four.sin_family == AF_INET6) {
		buffer_add_char(out, '[');
		add_address(out, &address.six.sin6_addr, sizeof(struct in6_addr));
		buffer_add_char(out, ']');
	} else {
		return false;
	}
	buffer_printf(out, ":%u", ntohs(address.four.sin_port));
	return true;
}

bool phrasebook_add_text(struct buffer *out, const struct phrasebook *book,
			 const struct field *field, struct bytes raw)
{
	const struct phrase *phrase = book ? phrase_of(book, field) : NULL;

	if (!phrase)
		return false;
	if (phrase->kind == PHRASE_WORDS)
		return add_words(out, phrase, field_number(field, raw, 0));

	struct bytes bytes = field_bytes(field, raw);

	return phrase->kind == PHRASE_ADDRESS ? add_address(out, bytes.data, bytes.size)
					      : add_socket_address(out, bytes);
}
