/* A classic section's name, and the same bytes as a map: term. */
#include "fuzz.h"
#include "scriptlet/classic.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_FREE char *text = xstrndup((const char *)data, size);
	SCOPED(classic_section_deinit) struct classic_section section = {};
	SCOPED(map_term_deinit) struct map_term term = {};
	AUTO(error_free) struct error *bad_section = classic_section_parse(text, &section);
	AUTO(error_free) struct error *bad_term = map_term_parse(text, &term);

	/* What planning relies on. */
	if (!bad_section) {
		assert(!section.tracepoint != !section.function &&
		       !section.name == !section.function);
		assert(!section.tracepoint || section.is_load_only ||
		       strchr(section.tracepoint, ':'));
		assert(section.arguments.count <= CLASSIC_ARGUMENTS_MAX);
	}
	if (!bad_term) {
		assert(*term.map && *term.value);
		vector_each(keys, &term.keys)
			assert(keys->first <= keys->last);
	}
	return 0;
}
