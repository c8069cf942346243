#include "symbols/elf/symbol_table.h"

#include "base/text.h"

#define TEXT_BLOCK (32 * KIB)
/* How many symbols inside a function, such as labels of assembly code, a search steps over. */
#define NESTED_MAX 32

void symbol_table_deinit(struct symbol_table *table)
{
	vector_deinit(&table->all);
	strings_deinit(&table->texts);
}

const char *symbol_table_keep(struct symbol_table *table, const char *text, size_t length)
{
	if (!table->texts.count || table->text_used + length >= TEXT_BLOCK) {
		vector_push(&table->texts, xmalloc(MAX(TEXT_BLOCK, length + 1)));
		table->text_used = 0;
	}

	char *copy = *vector_last(&table->texts) + table->text_used;

	memcpy(copy, text, length);
	copy[length] = '\0';
	table->text_used += length + 1;
	return copy;
}

/* Of several names for one function, people know `write` and not `__GI___libc_write`. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return COMPARE(a->address, b->address)
		       ?: COMPARE(a->size_is_guessed, b->size_is_guessed)
		       ?: COMPARE(a->is_old_version, b->is_old_version)
		       ?: COMPARE(strspn(a->name, "_"), strspn(b->name, "_"))
		       ?: COMPARE(strlen(a->name), strlen(b->name))
		       ?: strcmp(a->name, b->name) ?: COMPARE(!a->version, !b->version);
}

static void drop_repeats(struct symbol_table *table)
{
	struct symbol *last = NULL;

	vector_each(symbol, &table->all) {
		if (last && last->address == symbol->address && text_is(last->name, symbol->name))
			continue;
		last = last ? last + 1 : table->all.items;
		*last = *symbol;
	}
	table->all.count = last ? last + 1 - table->all.items : 0;
}

static void bound_guesses(struct symbol_table *table)
{
	u64 next_start = UINT64_MAX, known_end = 0;

	for (size_t i = table->all.count; i--;) {
		struct symbol *symbol = &table->all.items[i];

		if (symbol->size_is_guessed)
			symbol->size = MIN(symbol->size, next_start - symbol->address);
		if (i && symbol[-1].address != symbol->address)
			next_start = symbol->address;
	}
	/* A label within a function takes no addresses away from it. */
	vector_each(symbol, &table->all) {
		if (!symbol->size_is_guessed)
			known_end = MAX(known_end, symbol->address + symbol->size);
		else if (symbol->address < known_end)
			symbol->size = 0;
	}
}

void symbol_table_sort(struct symbol_table *table)
{
	vector_sort(&table->all, compare_symbols);
	drop_repeats(table);
	bound_guesses(table);
}

const struct symbol *symbol_table_at(const struct symbol_table *table, u64 address)
{
	const struct symbol *symbols = table->all.items, *found = NULL;
	size_t after = 0;

	for (size_t end = table->all.count; after < end;) {
		size_t middle = after + (end - after) / 2;

		if (symbols[middle].address <= address)
			after = middle + 1;
		else
			end = middle;
	}
	for (size_t i = after; i--;) {
		if (found ? symbols[i].address != found->address : after - i > NESTED_MAX)
			break;
		if (address - symbols[i].address < symbols[i].size)
			found = &symbols[i];
	}
	return found;
}

const struct symbol *symbol_table_named(const struct symbol_table *table, const char *name)
{
	vector_each(symbol, &table->all)
		if (text_is(symbol->name, name))
			return symbol;
	return NULL;
}
