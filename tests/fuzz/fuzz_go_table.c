/* Any bytes as every one of a Go program's tables. */
#include "fuzz.h"

#include "symbols/elf/go_table.h"
#include "symbols/go_owner.h"

static void visit(void *context, const char *name, u64 address)
{
	go_owner(name, name);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_FREE u8 *text = xcalloc(1, size + 1);
	struct bytes all = {data, size}, strings = {memcpy(text, data, size), size + 1};
	struct go_table table = {
		.is_before_1_20 = size % 2,
		.quantum = 1,
		.index = {data, MIN(size, 32U)},
		.functions = all,
		.names = strings,
		.units = all,
		.files = strings,
		.steps = all,
		.inlined = all,
	};
	SCOPED(symbol_table_deinit) struct symbol_table symbols = {};
	struct go_function function;
	struct go_place places[4];

	go_add_symbols(&table, &symbols);
	go_each_inlined(&table, visit, NULL);
	vector_each(symbol, &symbols.all)
		if (go_function_at(&table, symbol->address, &function) &&
		    !go_places(&table, &function, symbol->address, places, ARRAY_SIZE(places)))
			abort();
	return 0;
}
