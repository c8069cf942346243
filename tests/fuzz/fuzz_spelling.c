/* The items of -e with their terms, the function names in them, and the arguments of markers. */
#include "fuzz.h"
#include "probe/selector.h"
#include "probe/user/marker.h"
#include "probe/user/names.h"

static void take_apart(const char *spelling)
{
	static const char *const symbols[] = {"main", "_ZN4shop4Cart3addEPKcl",
					      "_ZN4shop5twiceIlEET_S1_", "_ZN12_GLOBAL__N_11TixEi",
					      "_RNvNtCs1234_6crates5store5price"};
	struct wish wish = {};
	AUTO_FREE char *name = split_return(strchrnul(spelling, ':'), &wish);
	AUTO_FREE char *pattern = NULL;
	u64 offset;

	error_free(split_offset(name + !!*name, wish, &pattern, &offset));
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		function_name_matches(symbols[i], pattern);
}

static void read_marker_arguments(const char *text)
{
	/* Without sections or a way to a debug file, it has no variables. */
	struct elf_file file = {.sought_debug_file = true};
	const struct marker marker = {&(struct binary){&file, .convention = &c_convention}};

	for (struct value_location at; (at = marker_next_argument(&marker, &text)).size;)
		if (at.size > sizeof(u64) || at.offset < 0 || at.index < 0)
			abort();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	SCOPED(selectors_deinit) selector_vector selectors = {};
	AUTO_FREE char *text = xstrndup((const char *)data, size);
	AUTO(error_free) struct error *error = selectors_parse(text, &selectors);

	vector_each(selector, &selectors) {
		if (!error && (!*selector->spelling || !strstr(text, selector->spelling)))
			abort();
		take_apart(selector->spelling);
	}
	read_marker_arguments(text);
	return 0;
}
