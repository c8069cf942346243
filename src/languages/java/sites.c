/*
 * By default the compilers say which methods are active only at calls and safepoints. Code between
 * two such places gets the frames that both have, so inlined code that is not certain counts as its
 * caller's.
 */
#include "languages/java/sites.h"

#include "base/text.h"
#include "languages/java/decode.h"

#define VIRTUAL_THREAD_START "jdk.internal.vm.Continuation.enterSpecial"

struct scope_list {
	size_t count;
	struct hotspot_scope items[SCOPE_DEPTH_MAX];
};

/* Beyond the ends, places are all zero. */
static struct hotspot_place place_numbered(const struct code_blob *blob, u32 number)
{
	return hotspot_field(blob->places, number * sizeof(struct hotspot_place),
			     struct hotspot_place);
}

/* The number of the first place that is not before OFFSET. */
static u32 find_place(const struct code_blob *blob, s64 offset)
{
	u32 low = 0, high = blob->places.size / sizeof(struct hotspot_place);

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (place_numbered(blob, middle).offset < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void read_scopes(const struct hotspot *hotspot, const struct code_blob *blob, u32 number,
			struct scope_list *scopes)
{
	scopes->count = hotspot_scopes(hotspot->layout.version, blob->scopes,
				       place_numbered(blob, number).scope, scopes->items);
}

/* From the outermost inwards, for as long as they make the same calls. */
static void keep_common(struct scope_list *scopes, const struct scope_list *other)
{
	size_t kept = 0;

	while (kept < MIN(scopes->count, other->count)) {
		struct hotspot_scope *scope = &scopes->items[scopes->count - 1 - kept];
		const struct hotspot_scope *peer = &other->items[other->count - 1 - kept];

		if (scope->method != peer->method)
			break;
		kept++;
		if (scope->bci != peer->bci) {
			scope->bci = BCI_UNKNOWN;
			break;
		}
	}
	memmove(scopes->items, scopes->items + scopes->count - kept, kept * sizeof(*scopes->items));
	scopes->count = kept;
}

static struct java_site *name_site(struct hotspot *hotspot, const struct code_blob *blob,
				   u32 number, bool is_exact, u64 time)
{
	struct scope_list scopes, before;

	read_scopes(hotspot, blob, number, &scopes);
	if (!is_exact && !hotspot->describes_all_code) {
		read_scopes(hotspot, blob, number - 1, &before);
		keep_common(&scopes, &before);
	}
	if (!scopes.count)
		scopes.items[scopes.count++] = (struct hotspot_scope){.bci = BCI_UNKNOWN};

	AUTO_FREE struct java_site *site = xcalloc(1, sizeof(*site) + scopes.count * sizeof(u64));

	for (site->is_exact = is_exact; site->count < scopes.count; site->count++) {
		const struct hotspot_scope *scope = &scopes.items[site->count];
		u64 address = scope->method ? hotspot_field(blob->metadata,
							    (scope->method - 1) * sizeof(u64), u64)
					    : blob->method;
		struct java_method *method = java_method_at(&hotspot->methods, address, time);

		if (!method)
			return NULL;
		site->starts_virtual_thread = text_is(method->name, VIRTUAL_THREAD_START);
		site->words[site->count] = java_method_word(&hotspot->methods, method, scope->bci,
							    site->count + 1 < scopes.count);
	}
	return TAKE(site);
}

const struct java_site *java_site_at(struct hotspot *hotspot, struct code_blob *blob, u64 pc,
				     u64 time)
{
	s64 offset = (s64)(pc - blob->code);
	u32 number = find_place(blob, offset);
	struct hotspot_place place = place_numbered(blob, number);
	bool is_exact = place.scope && place.offset == offset;
	u64 key = (u64)number << 1 | is_exact;
	struct java_site *site = table_get(&blob->sites, key);

	if (site || hotspot->code.memory >= CODE_CACHE_MEMORY)
		return site;
	site = name_site(hotspot, blob, number, is_exact, time);
	if (site) {
		table_put(&blob->sites, key, site);
		hotspot->code.memory +=
			2 * sizeof(struct table_entry) + (site->count + 1) * sizeof(u64);
	}
	return site;
}
