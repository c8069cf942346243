#include "event/print_fmt.h"

#include "base/text.h"
#include "event/term.h"

#include <ctype.h>

#define WORD_CHARACTERS "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
/* Longer arrays are left to __print_array, which knows neither signs nor enums. */
#define MAX_SPELLED_ELEMENTS 64

void print_fmt_add_name(struct buffer *out, const char *name)
{
	if (!*name || isdigit((u8)*name))
		buffer_add_char(out, '_');
	for (; *name; name++)
		buffer_add_char(out, strchr(WORD_CHARACTERS, *name) ? *name : '_');
}

static bool is_among(const char *word, const char *const *words)
{
	while (*words && !text_is(*words, word))
		words++;
	return *words;
}

static bool has_known_conversions(const char *print_fmt)
{
	const char *end = literal_end(print_fmt);

	for (const char *at = print_fmt; (at = memchr(at, '%', end - at)); at++) {
		at += 1 + strspn(at + 1, "#-*.0123456789hlLzZ");
		if (at >= end || !strchr("%diuoxXps", *at))
			return false;
	}
	return true;
}

/* CALL is at its '('. A kernel can be built with a table of names that is empty. */
static bool has_table(const char *call)
{
	for (int depth = 0; *call && *call != '{'; call++) {
		depth += (*call == '(') - (*call == ')');
		if (!depth)
			break;
	}
	return *call == '{';
}

/* Whether it calls only what perf 6.1 implements, and uses only fields that FORMAT still has. */
static bool perf_can_follow(const struct format *format)
{
	static const char *const of_field[] = {
		"__get_str",
		"__get_rel_str",
		"__get_bitmask",
		"__get_rel_bitmask",
		"__get_dynamic_array",
		"__get_dynamic_array_len",
		NULL,
	};
	static const char *const of_values[] = {"__print_hex", "__print_hex_str", "__print_array",
						NULL};
	static const char *const of_table[] = {"__print_flags", "__print_symbolic", NULL};
	bool wants_field = false;

	for (const char *at = format->print_fmt; *at;) {
		size_t length = strspn(at, WORD_CHARACTERS);

		if (!length) {
			if (strchr(";.^", *at) || text_after(at, "&REC"))
				return false;
			at = *at == '"' || *at == '\'' ? literal_end(at) : at + 1;
			continue;
		}

		AUTO_FREE char *word = xstrndup(at, length);

		at += length + strspn(at + length, " ");
		if (wants_field && !format_find(format, word))
			return false;
		wants_field = text_is(word, "REC") || is_among(word, of_field);
		if (*at == '(' && !wants_field && !is_among(word, of_values) &&
		    !(is_among(word, of_table) && has_table(at)))
			return false;
		if (text_after(at, "->") && !wants_field)
			return false;
	}
	/* The libtraceevent of Debian 13 takes a tab for a sign of a damaged file. */
	return format->print_fmt[0] == '"' && has_known_conversions(format->print_fmt) &&
	       !strchr(format->print_fmt, '\t');
}

/* The two halves of a print fmt while it is made. */
struct call {
	struct buffer text;
	struct buffer arguments;
};

static u32 bit_count(const struct field *field)
{
	return field->bit_size ?: 8 * (field->element_size ?: field->size);
}

static u64 bit_mask(const struct field *field)
{
	return bit_count(field) < 64 ? (1ULL << bit_count(field)) - 1 : ~0ULL;
}

/* PLACE is the integer that holds the number. perf reads every integer as unsigned. */
static void add_number(struct call *call, const struct field *field, const char *place)
{
	AUTO_FREE char *bits = field->bit_size ? xasprintf("((%s >> %u) & %#llx)", place,
							   field->bit_offset, bit_mask(field))
					       : xstrdup(place);
	u64 sign = bit_mask(field) / 2 + 1;

	if (field->kind == FIELD_ENUM && field->enumerators.count) {
		buffer_add_text(&call->text, "%s");
		buffer_printf(&call->arguments, ", __print_symbolic(%s", bits);
		vector_each(enumerator, &field->enumerators) {
			buffer_printf(&call->arguments, ", { %#llx, \"",
				      enumerator->value & bit_mask(field));
			print_fmt_add_name(&call->arguments, enumerator->name);
			buffer_add_text(&call->arguments, "\" }");
		}
		buffer_add_char(&call->arguments, ')');
	} else if (field->kind == FIELD_POINTER || field->kind == FIELD_FLOAT) {
		buffer_add_text(&call->text, "0x%llx");
		buffer_printf(&call->arguments, ", %s", bits);
	} else if (field->is_signed && bit_count(field) == 32) {
		buffer_add_text(&call->text, "%d");
		buffer_printf(&call->arguments, ", %s", bits);
	} else if (field->is_signed && bit_count(field) < 64) {
		/* perf 6.1 has no `^`, and ignores parentheses to the right of an operator. */
		buffer_add_text(&call->text, "%lld");
		buffer_printf(&call->arguments, ", ((%s + %#llx) & %#llx) - %#llx", bits, sign,
			      bit_mask(field), sign);
	} else {
		buffer_add_text(&call->text, field->is_signed ? "%lld" : "%llu");
		buffer_printf(&call->arguments, ", %s", bits);
	}
}

static void add_inline(struct call *call, const struct field *field, const char *name)
{
	AUTO_FREE char *place = xasprintf("REC->%s", name);
	u32 count = field->element_size ? field->size / field->element_size : 0;

	if (field->kind >= FIELD_STRING) {
		buffer_add_text(&call->text, "%s");
		if (field->kind == FIELD_BYTES)
			buffer_printf(&call->arguments, ", __print_hex_str(%s, %u)", place,
				      field->size);
		else
			buffer_printf(&call->arguments, ", %s", place);
	} else if (!field->element_size) {
		add_number(call, field, place);
	} else if (count > MAX_SPELLED_ELEMENTS) {
		buffer_add_text(&call->text, "[%s]");
		buffer_printf(&call->arguments, ", __print_array(%s, %u, %u)", place, count,
			      field->element_size);
	} else {
		buffer_add_char(&call->text, '[');
		for (u32 i = 0; i < count; i++) {
			AUTO_FREE char *element = xasprintf("%s[%u]", place, i);

			buffer_add_text(&call->text, i ? "," : "");
			add_number(call, field, element);
		}
		buffer_add_char(&call->text, ']');
	}
}

/* A string's length is given, because it may have no NUL. */
static void add_dynamic(struct call *call, const struct field *field, const char *name)
{
	const char *get = field->place == FIELD_REL_LOC ? "__get_rel" : "__get";
	AUTO_FREE char *length = xasprintf("%s_dynamic_array_len(%s)", get, name);
	AUTO_FREE char *string = xasprintf("%s_str(%s)", get, name);
	AUTO_FREE char *hex =
		xasprintf("__print_hex_str(%s_dynamic_array(%s), %s)", get, name, length);

	buffer_add_text(&call->text, "%.*s");
	buffer_printf(&call->arguments, ", %s, ", length);
	if (field->kind == FIELD_TEXT_OR_BYTES)
		buffer_printf(&call->arguments, "REC->common_flags ? %s : %s", hex, string);
	else
		buffer_add_text(&call->arguments, field->kind == FIELD_STRING ? string : hex);
}

void print_fmt_write(struct buffer *out, const struct format *format)
{
	struct call call = {};

	if (format->print_fmt && perf_can_follow(format)) {
		buffer_add_text(out, format->print_fmt);
		return;
	}
	vector_each(field, &format->fields) {
		SCOPED(buffer_deinit) struct buffer name = {};

		print_fmt_add_name(&name, field->name);
		buffer_printf(&call.text, "%s%s=", call.text.size ? " " : "", buffer_text(&name));
		if (field->place == FIELD_INLINE)
			add_inline(&call, field, name.data);
		else
			add_dynamic(&call, field, name.data);
	}
	buffer_printf(out, "\"%s\"%s", buffer_text(&call.text), buffer_text(&call.arguments));
	buffer_deinit(&call.text);
	buffer_deinit(&call.arguments);
}

void print_fmt_extend(struct format *format, const char *start, size_t count)
{
	SCOPED(buffer_deinit) struct buffer others = {};

	if (*start != '"')
		return;
	print_fmt_write(&others, &(struct format){.fields = {format->fields.items + count,
							     format->fields.count - count}});

	const char *more = buffer_text(&others);
	const char *arguments = literal_end(start), *more_arguments = literal_end(more);
	AUTO_FREE char *joined =
		xasprintf("%.*s %.*s%s%s", (int)(arguments - start - 1), start,
			  (int)(more_arguments - more - 1), more + 1, arguments, more_arguments);

	format_set_print_fmt(format, joined);
}
