#include "probe/ambiguity.h"

#include "base/log.h"
#include "base/text.h"
#include "probe/kernel/function.h"
#include "symbols/demangle.h"

#define AMBIGUITIES_SHOWN 5

void warn_of_ambiguity(struct resolver *resolver, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = xvasprintf(format, arguments);
	va_end(arguments);

	size_t said = resolver->warnings.by_number.count;

	if (resolver->ambiguities < AMBIGUITIES_SHOWN || log_level() == LOG_VERBOSE)
		resolver_warn(resolver, "%s", text);
	else
		resolver_warn(resolver, "more names are not exactly one function; -v lists them");
	resolver->ambiguities += resolver->warnings.by_number.count - said;
}

static char *source_name(const struct symbol *symbol)
{
	AUTO_FREE char *name = xstrndup(symbol->name, name_length_without_clone(symbol->name));

	return demangle(name, true) ?: TAKE(name);
}

/* Libraries give one function several names on purpose: write, __write, __libc_write, open64. */
static bool is_alias(const struct symbol *other, const char *other_name, const char *name)
{
	const char *suffix = text_after(other_name, name) ?: text_after(name, other_name);

	return *other_name == '_' || other->is_old_version ||
	       (suffix && (!*suffix || text_is(suffix, "64") || text_is(suffix, ".localalias")));
}

const char *symbol_folded_with(const struct symbol_table *table, const struct symbol *symbol)
{
	const struct symbol *other = symbol, *end = table->all.items + table->all.count;
	AUTO_FREE char *name = source_name(symbol);

	while (other > table->all.items && other[-1].address == symbol->address)
		other--;
	/* A name without a size is a label, such as the start of a section. */
	for (; other < end && other->address == symbol->address; other++) {
		AUTO_FREE char *other_name = source_name(other);

		if (other->size_is_guessed == symbol->size_is_guessed &&
		    !is_alias(other, other_name, name))
			return other->name;
	}
	return NULL;
}

void warn_of_ambiguous_code(struct resolver *resolver, const char *spelling,
			    const struct symbol_table *table, const struct symbol *symbol)
{
	/* The kernel may hide addresses, and then all are 0. */
	const char *folded = symbol->address ? symbol_folded_with(table, symbol) : NULL;
	AUTO_FREE char *readable = folded ? demangle(folded, true) : NULL;

	if (strstr(symbol->name, ".isra.") || strstr(symbol->name, ".constprop."))
		warn_of_ambiguity(
			resolver,
			"%s is probed as %s, a copy that the compiler made: arg1, arg2... "
			"are its registers, and need not be the source's arguments",
			spelling, symbol->name);
	if (folded)
		warn_of_ambiguity(resolver, "%s shares its code with %s, whose calls are hits too",
				  spelling, readable ?: folded);
}
