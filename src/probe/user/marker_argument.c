/* A marker's argument is an operand in the assembler's own syntax, after its size. */
#include "base/text.h"
#include "probe/user/marker.h"

#include <ctype.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$"

static bool skip(const char **text, const char *prefix)
{
	const char *rest = text_after(*text + strspn(*text, " "), prefix);

	*text = rest ?: *text;
	return rest;
}

static char *take_name(const char **text)
{
	const char *start = *text + strspn(*text, " ");

	*text = start + strspn(start, NAME_CHARACTERS);
	return xstrndup(start, *text - start);
}

static s32 take_register(const char **text)
{
	skip(text, "%");

	AUTO_FREE char *name = take_name(text);

	return register_named(name);
}

static u64 take_number(const char **text)
{
	char *end;
	u64 number = strtoull(*text, &end, 0);

	*text = end;
	return number;
}

static bool find_variable(const struct elf_file *file, const char *name, u64 *address)
{
	for (size_t table = 0; file && table < 2; table++) {
		GElf_Shdr header;
		Elf_Data *data = elf_section_data(
			elf_file_section(file, table ? ".dynsym" : ".symtab", &header));
		GElf_Sym symbol;

		for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
			*address = symbol.st_value;
			if (symbol.st_shndx &&
			    text_is(name,
				    elf_file_string(file, header.sh_link, symbol.st_name) ?: ""))
				return true;
		}
	}
	return false;
}

/* A sum of numbers and at most one variable, as in "16+table". */
static bool take_displacement(const struct marker *marker, const char **text, u64 *sum,
			      bool *has_variable)
{
	struct elf_file *file = marker->binary->file;

	while (**text && **text != '(') {
		u64 address;

		skip(text, "+");
		if (isdigit((u8)(*text)[**text == '-'])) {
			*sum += take_number(text);
			continue;
		}

		AUTO_FREE char *name = take_name(text);

		if (!*name || *has_variable ||
		    !(find_variable(file, name, &address) ||
		      find_variable(elf_file_debug_file(file), name, &address)))
			return false;
		*sum += address;
		*has_variable = true;
	}
	return true;
}

/* DISPLACEMENT(BASE,INDEX,SCALE) */
static struct value_location parse_x86_memory(const struct marker *marker, const char *text)
{
	struct value_location location = {LOCATION_MEMORY, register_ip};
	bool has_variable = false;
	u64 displacement = 0;

	if (!take_displacement(marker, &text, &displacement, &has_variable))
		return (struct value_location){};
	if (skip(&text, "(") && *text != ',')
		location.offset = take_register(&text);
	if (skip(&text, ",")) {
		location.index = take_register(&text);
		location.scale = skip(&text, ",") ? take_number(&text) : 1;
	}
	/* Wherever the file is loaded, a variable keeps its distance from the marker. */
	location.addend =
		(s64)(displacement - (location.offset == register_ip ? marker->address : 0));
	return location;
}

/* [BASE], [BASE, OFFSET] or [BASE, INDEX, lsl SHIFT] */
static struct value_location parse_arm_memory(const char *text)
{
	struct value_location location = {LOCATION_MEMORY, take_register(&text)};

	if (skip(&text, ",") && isalpha((u8)text[strspn(text, " ")])) {
		location.index = take_register(&text);
		location.scale = skip(&text, ", lsl") ? 1 << take_number(&text) % 8 : 1;
	} else {
		skip(&text, "#");
		location.addend = (s64)take_number(&text);
	}
	return skip(&text, "]") ? location : (struct value_location){};
}

static struct value_location parse_operand(const struct marker *marker, const char *text)
{
	const char *rest = text + (*text == '$');
	u64 number = take_number(&rest);

	if (!*rest && *text)
		return (struct value_location){LOCATION_CONSTANT, .addend = (s64)number};
	if (skip(&text, "["))
		return parse_arm_memory(text);
	if (*text == '%' || register_named(text) != NO_REGISTER)
		return in_register(take_register(&text));
	return parse_x86_memory(marker, text);
}

struct value_location marker_next_argument(const struct marker *marker, const char **text)
{
	const char *start = *text + strspn(*text, " "), *end = start;

	for (bool in_brackets = false; *end && (in_brackets || *end != ' '); end++)
		in_brackets = (in_brackets || *end == '[') && *end != ']';
	*text = end;
	if (end == start)
		return (struct value_location){};

	AUTO_FREE char *argument = xstrndup(start, end - start);
	const char *sign = strchr(argument, '@');
	u64 size = sign ? strtoull(argument + (*argument == '-'), NULL, 10)
			: marker->binary->convention->word_size;
	struct value_location location = parse_operand(marker, sign ? sign + 1 : argument);

	/* A probe's context has no vector registers, and takes only aligned loads. */
	if (size > sizeof(u64) || __builtin_popcountll(size) != 1 || location.offset < 0 ||
	    location.index < 0 ||
	    location.offset % (location.kind == LOCATION_MEMORY ? sizeof(u64) : size) ||
	    location.index % sizeof(u64))
		return (struct value_location){.size = sizeof(u64)};
	location.size = size;
	location.is_signed = sign && *argument == '-';
	if (location.kind == LOCATION_CONSTANT && !location.is_signed && size < sizeof(u64))
		location.addend &= (1LL << 8 * size) - 1;
	return location;
}
