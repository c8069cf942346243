#include "symbols/file_cache.h"

char *file_cache_path(const struct build_id *id)
{
	return xasprintf("%s/.cache/weir/files/%s", getenv("HOME") ?: "", build_id_show(id).text);
}

char *perf_cache_path(const struct build_id *id, const char *name)
{
	struct build_id_text hex = build_id_show(id);

	return xasprintf("%s/.debug/.build-id/%.2s/%s/%s", getenv("HOME") ?: "", hex.text,
			 hex.text + 2, name);
}
