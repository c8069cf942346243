#include "event/format_text.h"

#include "base/text.h"
#include "event/print_fmt.h"

#include <ctype.h>

static bool is_name_character(char character)
{
	return isalnum((u8)character) || character == '_';
}

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((u8)text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, " \t");
}

static bool find_number(const char *text, const char *label, u32 *number)
{
	const char *digits = strstr(text, label);

	if (!digits)
		return false;
	digits += strlen(label);

	u64 value = strtoull(digits, NULL, 10);

	*number = value;
	return isdigit((u8)*digits) && value <= UINT32_MAX;
}

static bool is_number_size(u32 size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* A dynamic array's format gives no size for its elements, so it has to come from their type. */
static u32 size_of_type(const char *type)
{
	static const struct {
		const char *part;
		u32 size;
	} sizes[] = {
		{"*", 8}, {"64", 8},   {"long", 8}, {"32", 4},	{"16", 2},    {"short", 2},
		{"8", 1}, {"char", 1}, {"bool", 1}, {"int", 4}, {"pid_t", 4},
	};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		if (strstr(type, sizes[i].part))
			return sizes[i].size;
	return 0;
}

/* BOUND is what follows an array's '[', or NULL. */
static void classify(struct field *field, const char *bound)
{
	const char *type = text_after(field->c_type, "const ") ?: field->c_type;
	bool is_array = bound || field->place != FIELD_INLINE;
	u32 size = field->size;

	if (is_array && text_is(type, "char")) {
		field->kind = FIELD_STRING;
		return;
	}
	if (is_array) {
		char *end = NULL;
		u64 count = bound ? strtoull(bound, &end, 10) : 0;

		size = count && *end == ']' ? size / count : size_of_type(type);
	}
	field->kind = !is_number_size(size)   ? FIELD_BYTES
		      : strchr(type, '*')     ? FIELD_POINTER
		      : text_is(type, "bool") ? FIELD_BOOL
					      : FIELD_INTEGER;
	if (is_array && field->kind != FIELD_BYTES)
		field->element_size = size;
}

/* Cuts up "char comm[16]" or "__data_loc u8[] bytes". The field's name is left in NAME. */
static void parse_declaration(char *declaration, struct field *field, struct buffer *name)
{
	const char *after = text_after(declaration, "__data_loc ");

	if (after)
		field->place = FIELD_DATA_LOC;
	else if ((after = text_after(declaration, "__rel_loc ")))
		field->place = FIELD_REL_LOC;

	char *type = trim(after ? (char *)after : declaration);
	char *bracket = strchr(type, '[');
	char *end = bracket && text_ends_with(type, "]") ? bracket : strchr(type, '\0');
	char *start = end;

	while (start > type && is_name_character(start[-1]))
		start--;
	buffer_add(name, start, end - start);
	*start = '\0';
	if (bracket)
		*bracket = '\0';
	field->name = (char *)buffer_text(name);
	field->c_type = trim(type);
	classify(field, bracket && field->place == FIELD_INLINE ? bracket + 1 : NULL);
}

static struct error *parse_field(struct format *format, char *line)
{
	SCOPED(buffer_deinit) struct buffer name = {};
	char *declaration = strsep(&line, ";");
	struct field field = {};
	u32 is_signed = 0;

	if (!line || !find_number(line, "offset:", &field.offset) ||
	    !find_number(line, "size:", &field.size) ||
	    (u64)field.offset + field.size > FORMAT_MAX_SIZE)
		return error_new("the field '%s' has no valid place", declaration);
	field.is_signed = find_number(line, "signed:", &is_signed) && is_signed;
	parse_declaration(declaration, &field, &name);
	if (format->fields.count == FORMAT_MAX_FIELDS)
		return error_new("the format has more than %d fields", FORMAT_MAX_FIELDS);
	if (*field.name && !text_after(field.name, "common_"))
		format_add(format, &field);
	return NULL;
}

static bool is_among(const char *type, const char *const *types)
{
	while (*types && !text_is(*types, type))
		types++;
	return *types;
}

/* A system call's tracepoint calls every argument an unsigned register, of which an int is half. */
static void apply_declared_type(struct field *argument)
{
	static const char *const signed_64[] = {"long", "loff_t", "off_t", NULL};
	static const char *const signed_32[] = {"int",		"__s32",   "pid_t", "clockid_t",
						"key_t",	"timer_t", "mqd_t", "rwf_t",
						"key_serial_t", NULL};
	static const char *const unsigned_32[] = {"unsigned int", "unsigned", "u32",   "__u32",
						  "uid_t",	  "gid_t",    "qid_t", NULL};
	const char *type = text_after(argument->c_type, "const ") ?: argument->c_type;

	if (argument->kind != FIELD_INTEGER || argument->size != sizeof(u64))
		return;
	argument->is_signed |= is_among(type, signed_64) || is_among(type, signed_32);
	if (is_among(type, signed_32) || is_among(type, unsigned_32))
		argument->size = sizeof(u32);
	else if (text_is(type, "umode_t"))
		argument->size = sizeof(u16);
}

struct error *format_parse(const char *text, struct format **format, u32 *id)
{
	AUTO(format_free) struct format *parsed = format_new();
	AUTO_FREE char *lines = xstrdup(text);
	u32 own_id;

	if (!find_number(text, "\nID: ", id ?: &own_id))
		return error_new("the format has no ID");
	for (char *rest = lines; rest && !parsed->print_fmt;) {
		const char *found = text_after(rest, "print fmt: ");

		if (found)
			format_set_print_fmt(parsed, trim((char *)found));
		else if ((found = text_after(trim(strsep(&rest, "\n")), "field:")))
			TRY(parse_field(parsed, (char *)found));
	}
	if (format_find(parsed, "__syscall_nr"))
		vector_each(field, &parsed->fields)
			apply_declared_type(field);
	*format = TAKE(parsed);
	return NULL;
}

/* The declared type may be one that perf cannot parse, so this is made from the layout. */
static void write_field(struct buffer *out, const struct field *field)
{
	bool is_number = field->kind < FIELD_STRING;
	u32 element_size = is_number ? field->element_size ?: field->size : 1;

	buffer_add_text(out, "\tfield:");
	if (field->place != FIELD_INLINE)
		buffer_add_text(out, field->place == FIELD_DATA_LOC ? "__data_loc " : "__rel_loc ");
	if (field->kind == FIELD_STRING || field->kind == FIELD_TEXT_OR_BYTES)
		buffer_add_text(out, "char");
	else if (field->kind == FIELD_POINTER && !field->element_size)
		buffer_add_text(out, "void *");
	else
		buffer_printf(out, "%c%u", field->is_signed ? 's' : 'u', 8 * element_size);
	buffer_add_text(out, field->place == FIELD_INLINE ? " " : "[] ");
	print_fmt_add_name(out, field->name);
	if (field->place == FIELD_INLINE && (field->element_size || !is_number))
		buffer_printf(out, "[%u]", field->size / element_size);
	buffer_printf(out, ";\toffset:%u;\tsize:%u;\tsigned:%d;\n", field->offset, field->size,
		      field->is_signed);
}

void format_write(struct buffer *out, const struct format *format, const char *name, u32 id)
{
	buffer_add_text(out, "name: ");
	print_fmt_add_name(out, name);
	buffer_printf(out,
		      "\nID: %u\nformat:\n"
		      "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		      "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
		      "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
		      "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n",
		      id);
	vector_each(field, &format->fields)
		write_field(out, field);
	buffer_add_text(out, "\nprint fmt: ");
	print_fmt_write(out, format);
	buffer_add_char(out, '\n');
}
