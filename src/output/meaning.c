#include "output/meaning.h"

#include "base/units.h"
#include "event/field_meaning.h"

#include <arpa/inet.h>
#include <math.h>

#define BAR_WIDTH 40

/* As the record says, by family or version. Failing that, IPv4 is what has only four bytes. */
static int family_of(const struct in6_addr *address, const struct format *format, struct bytes raw)
{
	static const char *const names[] = {"family", "af", "ver", "version", "ip"};

	for (size_t i = 0; format && i < ARRAY_SIZE(names); i++) {
		const struct field *field = format_find(format, names[i]);
		u64 number =
			field && field->kind == FIELD_INTEGER ? field_number(field, raw, 0) : 0;

		if (number == AF_INET || number == 4)
			return AF_INET;
		if (number == AF_INET6 || number == 6)
			return AF_INET6;
	}
	return address->s6_addr32[1] || address->s6_addr32[2] || address->s6_addr32[3] ? AF_INET6
										       : AF_INET;
}

/* False unless the field is an IP address. */
static bool spell_address(const struct format *format, const struct field *field, struct bytes raw,
			  char text[INET6_ADDRSTRLEN])
{
	if (!field_means(field, MEANS_IPV4) && !field_means(field, MEANS_IPV6))
		return false;

	struct bytes bytes = field_bytes(field, raw);
	struct in6_addr address = {};

	memcpy(&address, bytes.data, MIN(bytes.size, sizeof(address)));
	return inet_ntop(field_means(field, MEANS_IPV4) ? AF_INET
							: family_of(&address, format, raw),
			 &address, text, INET6_ADDRSTRLEN);
}

/* All that is in a field of strings, but for the NULs at its end; empty unless it has several. */
static struct bytes several_strings(const struct field *field, struct bytes raw)
{
	struct bytes all =
		field_means(field, MEANS_STRINGS) ? field_bytes(field, raw) : (struct bytes){};

	while (all.size && !all.data[all.size - 1])
		all.size--;
	return all.size && memchr(all.data, '\0', all.size) ? all : (struct bytes){};
}

/* Takes the first of STRINGS. */
static struct bytes next_string(struct bytes *strings)
{
	struct bytes first = {strings->data, strnlen((const char *)strings->data, strings->size)};
	size_t step = MIN(first.size + 1, strings->size);

	*strings = (struct bytes){strings->data + step, strings->size - step};
	return first;
}

/* Behind any other string there is more likely the rest of an earlier one. */
static bool is_argument_list(const struct field *field)
{
	return strstr(field->name, "arg") || strstr(field->name, "cmd") ||
	       strstr(field->name, "env");
}

static void add_strings_text(struct buffer *out, struct bytes strings)
{
	for (char separator = '['; strings.size; separator = ',') {
		struct bytes string = next_string(&strings);

		buffer_printf(out, "%c\"", separator);
		text_escape(out, (const char *)string.data, string.size, '"');
		buffer_add_char(out, '"');
	}
	buffer_add_char(out, ']');
}

static size_t slot_count(const struct field *field)
{
	return field->element_size && field_means(field, MEANS_LOG2)
		       ? MIN(field->size / field->element_size, 64)
		       : 0;
}

static u64 slot_low(size_t slot)
{
	return slot ? 1ULL << slot : 0;
}

static u64 slot_high(size_t slot)
{
	return (2ULL << slot) - 1;
}

static void add_slots_text(struct buffer *out, const struct field *field, struct bytes raw)
{
	const char *separator = "";

	buffer_add_char(out, '{');
	for (size_t slot = 0; slot < slot_count(field); slot++) {
		if (!field_number(field, raw, slot))
			continue;
		buffer_printf(out, "%s%llu..%llu:%llu", separator, slot_low(slot), slot_high(slot),
			      field_number(field, raw, slot));
		separator = ",";
	}
	buffer_add_char(out, '}');
}

bool meaning_add_text(struct buffer *out, const struct format *format, const struct field *field,
		      struct bytes raw)
{
	char address[INET6_ADDRSTRLEN];

	if (spell_address(format, field, raw, address))
		buffer_add_text(out, address);
	else if (several_strings(field, raw).size && is_argument_list(field))
		add_strings_text(out, several_strings(field, raw));
	else if (slot_count(field))
		add_slots_text(out, field, raw);
	else
		return false;
	return true;
}

/* The field stays its first string, and all of them are NAME_parts. */
bool meaning_add_json(struct json *json, const struct format *format, const struct field *field,
		      struct bytes raw)
{
	struct bytes strings = several_strings(field, raw);
	char address[INET6_ADDRSTRLEN];

	if (spell_address(format, field, raw, address)) {
		json_string(json, field->name, address);
		return true;
	}
	if (!strings.size || !field->name)
		return false;

	AUTO_FREE char *key = xasprintf("%s_parts", field->name);

	json_string(json, field->name, (const char *)strings.data);
	json_begin_array(json, key);
	while (strings.size) {
		struct bytes string = next_string(&strings);

		json_text(json, NULL, (const char *)string.data, string.size);
	}
	json_end_array(json);
	return true;
}

void fields_add_bars(struct buffer *out, const struct format *format, struct bytes raw)
{
	vector_each(field, &format->fields) {
		size_t first = SIZE_MAX, last = 0;
		u64 tallest = 0;

		for (size_t slot = 0; slot < slot_count(field); slot++) {
			if (!field_number(field, raw, slot))
				continue;
			first = MIN(first, slot);
			last = slot;
			tallest = MAX(tallest, field_number(field, raw, slot));
		}
		for (size_t slot = first; slot <= last; slot++) {
			u64 count = field_number(field, raw, slot);

			buffer_printf(out, "%14s .. %-14s %11s ", show_count(slot_low(slot)).text,
				      show_count(slot_high(slot)).text, show_count(count).text);
			buffer_fill(out, '#',
				    (size_t)ceil((double)count / (double)tallest * BAR_WIDTH));
			buffer_add_char(out, '\n');
		}
	}
}
