/*
 * A code heap is an array of segments. Its map has a byte for each, which says how far to go back
 * towards the segment at which the block starts. The block is a header and the blob.
 */
#include "languages/java/code_cache.h"

#include "base/clock.h"
#include "base/text.h"

#define SEGMENT_BITS_MIN 6
#define SEGMENT_BITS_MAX 10
#define SEGMENT_IS_FREE 0xff
#define BLOB_SEGMENTS_MAX 8192
#define BLOB_SIZE_MAX (4 * MIB)
#define HEADER_SIZE_MAX 512
#define NAME_SIZE 64
#define WORD_SIZE 8

/* One of the blobs that a segment has been part of, latest first. */
struct tenant {
	struct tenant *earlier;
	struct code_blob *blob; /* NULL for none */
	u64 sought_at;
};

static const char *const trampolines[] = {
	"vtable chunks",	  "I2C/C2I adapters",  "adapter",
	"MethodHandles adapters", "InlineCacheBuffer",
};

void code_cache_init(struct code_cache *cache, const struct vm *vm,
		     const struct hotspot_layout *layout)
{
	u64 array = vm_value(vm, layout->statics.code_heaps, u64);
	u64 heaps = vm_value(vm, array + layout->array.data, u64);
	u32 count = vm_value(vm, array + layout->array.length, u32);
	u64 start = ~0ULL, end = 0;

	*cache = (struct code_cache){vm, layout};
	cache->collections.address =
		vm_value(vm, layout->statics.java_heap, u64) + layout->collections;
	for (u64 i = 0; i < MIN(count, CODE_HEAPS_MAX); i++) {
		u64 heap = vm_value(vm, heaps + i * WORD_SIZE, u64);
		u64 low = vm_value(vm, heap + layout->heap.memory + layout->heap.low, u64);
		u64 high = vm_value(vm, heap + layout->heap.memory + layout->heap.high, u64);
		u64 map = vm_value(vm, heap + layout->heap.segment_map + layout->heap.low, u64);
		u32 bits = vm_value(vm, heap + layout->heap.segment_bits, u32);

		if (!low || low >= high || bits < SEGMENT_BITS_MIN || bits > SEGMENT_BITS_MAX)
			continue;
		cache->heaps[i] = (struct code_heap){low, high - low, map, bits};
		start = MIN(start, low);
		end = MAX(end, high);
	}
	cache->start = start;
	cache->size = end ? end - start : 0;
}

void code_cache_clear(struct code_cache *cache)
{
	vector_each(blob, &cache->all) {
		table_each(site, &(*blob)->sites)
			free(site->value);
		table_deinit(&(*blob)->sites);
		free((*blob)->tables[0]);
		free((*blob)->tables[1]);
		free(*blob);
	}
	table_each(entry, &cache->segments)
		for (struct tenant *tenant = entry->value, *earlier; tenant; tenant = earlier) {
			earlier = tenant->earlier;
			free(tenant);
		}
	table_deinit(&cache->blobs);
	table_deinit(&cache->segments);
	cache->blobs = cache->segments = (struct table){};
	vector_deinit(&cache->all);
	vector_deinit(&cache->newest);
	cache->memory = 0;
}

/* The address of the blob that holds PC now, or 0. */
static u64 find_start(const struct code_cache *cache, u64 pc)
{
	const struct code_heap *heap = cache->heaps;
	u8 map[BLOB_SEGMENTS_MAX];

	while (pc - heap->start >= heap->size)
		if (++heap == cache->heaps + CODE_HEAPS_MAX)
			return 0;

	u64 segment = (pc - heap->start) >> heap->segment_bits;
	u64 at = MIN(segment, sizeof(map) - 1), first = segment - at;

	if (!vm_read(cache->vm, heap->segment_map + first, map, at + 1))
		return 0;
	for (; map[at]; at -= map[at])
		if (map[at] == SEGMENT_IS_FREE || map[at] > at)
			return 0;
	return heap->start + ((first + at) << heap->segment_bits) + cache->layout->heap.block_size;
}

/* A hash of what tells the blob at ADDRESS from its successors, or 0 if there is none. */
static u64 read_identity(const struct code_cache *cache, u64 address, bool is_method)
{
	const struct hotspot_layout *layout = cache->layout;
	u8 bytes[HEADER_SIZE_MAX];
	struct bytes block = {bytes,
			      MIN(layout->heap.block_size + layout->nmethod.size, sizeof(bytes))};
	u64 blob = layout->heap.block_size;

	vm_read(cache->vm, address - blob, bytes, block.size);

	u64 parts[] = {hotspot_field(block, blob + layout->blob.name, u64),
		       hotspot_field(block, blob + layout->blob.size, u32),
		       is_method ? hotspot_field(block, blob + layout->nmethod.id, u32) : 0};
	bool is_installed =
		!is_method || hotspot_field(block, blob + layout->nmethod.state, s8) >= 0;

	if (!hotspot_field(block, layout->heap.block_is_used, u8) || !is_installed)
		return 0;
	return hash_bytes(parts, sizeof(parts)) | 1;
}

static struct bytes slice(struct bytes whole, u64 start, u64 end)
{
	if (start >= end || end > whole.size)
		return (struct bytes){};
	return (struct bytes){whole.data + start, end - start};
}

static struct bytes read_table(struct code_cache *cache, u64 address, u32 size, void **copy)
{
	if (!size || size > BLOB_SIZE_MAX)
		return (struct bytes){};
	*copy = xcalloc(size, 1);
	cache->memory += size;
	vm_read(cache->vm, address, *copy, size);
	return (struct bytes){*copy, size};
}

#define FIELD(member, type) hotspot_field(blob->copy, cache->layout->member, type)

/* Up to Java 21, a method's tables follow its code. */
static void find_tables_within(const struct code_cache *cache, struct code_blob *blob)
{
	u64 scopes = FIELD(nmethod.scopes, u64) - blob->address;
	u32 places = FIELD(nmethod.places, u32);

	blob->entry = FIELD(nmethod.entry, u64);
	blob->metadata = slice(blob->copy, FIELD(nmethod.metadata, u32), scopes);
	blob->scopes = slice(blob->copy, scopes, places);
	blob->places = slice(blob->copy, places, FIELD(nmethod.places_end, u32));
}

static void read_tables_apart(struct code_cache *cache, struct code_blob *blob)
{
	struct bytes mutable = read_table(cache, FIELD(blob.mutable_data, u64),
					  FIELD(blob.mutable_size, u32), &blob->tables[0]);
	struct bytes immutable = read_table(cache, FIELD(nmethod.immutable_data, u64),
					    FIELD(nmethod.immutable_size, u32), &blob->tables[1]);
	u32 scopes = FIELD(nmethod.scopes, u32);

	blob->entry = blob->code + FIELD(nmethod.entry, u16);
	blob->metadata = slice(mutable, FIELD(blob.relocation_size, u32), mutable.size);
	blob->scopes = slice(immutable, scopes, immutable.size);
	blob->places = slice(immutable, FIELD(nmethod.places, u32), scopes);
}

static void parse_blob(struct code_cache *cache, struct code_blob *blob)
{
	bool is_compact = cache->layout->version >= 25;
	s32 complete =
		is_compact ? FIELD(blob.frame_complete, s16) : FIELD(blob.frame_complete, s32);

	blob->code = is_compact ? blob->address + FIELD(blob.code, u32) : FIELD(blob.code, u64);
	blob->entry = blob->code;
	blob->frame_complete = complete < 0 ? 0 : blob->code + complete;
	blob->frame_size = (u32)MAX(FIELD(blob.frame_size, s32), 0) * WORD_SIZE;
	if (blob->kind != BLOB_METHOD)
		return;
	blob->method = FIELD(nmethod.method, u64);
	blob->original_pc = FIELD(nmethod.original_pc, u32);
	if (is_compact)
		read_tables_apart(cache, blob);
	else
		find_tables_within(cache, blob);
}

/*
 * Compilations are numbered in order, so one is no younger than the first that was seen with at
 * least its number. Returns when that was.
 */
static u64 date_compilation(struct code_cache *cache, const struct code_blob *blob)
{
	u32 id = FIELD(nmethod.id, u32);

	if (!cache->newest.count || vector_last(&cache->newest)->id < id)
		vector_push(&cache->newest, (struct compilation){id, blob->lifetime.read_at});

	const struct compilation *first = vector_last(&cache->newest);

	while (first > cache->newest.items && first[-1].id >= id)
		first--;
	return first->seen_at;
}

static enum blob_kind kind_of(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(trampolines); i++)
		if (text_is(name, trampolines[i]))
			return BLOB_TRAMPOLINE;
	if (text_is(name, "nmethod") || text_is(name, "native nmethod"))
		return BLOB_METHOD;
	return text_is(name, "Interpreter") ? BLOB_INTERPRETER : BLOB_STUB;
}

/* A blob that changes while it is copied is over before it has begun. */
static struct code_blob *read_blob(struct code_cache *cache, u64 address)
{
	const struct vm *vm = cache->vm;
	u32 size = vm_value(vm, address + cache->layout->blob.size, u32);
	char name[NAME_SIZE];

	vm_read_string(vm, vm_value(vm, address + cache->layout->blob.name, u64), name,
		       sizeof(name));

	enum blob_kind kind = kind_of(name);
	u64 identity = read_identity(cache, address, kind == BLOB_METHOD);

	if (!identity || !*name || size > BLOB_SIZE_MAX)
		return NULL;

	struct code_blob *blob = xcalloc(1, sizeof(*blob) + size);
	AUTO_FREE char *marker = xasprintf("[%s]", name);

	*blob = (struct code_blob){.address = address, identity, kind};
	blob->word = kind == BLOB_METHOD ? TYPED_FRAME_UNKNOWN : vm_marker(vm, marker);
	blob->copy = (struct bytes){(const u8 *)(blob + 1), size};
	vm_read(vm, address, blob + 1, size);
	parse_blob(cache, blob);
	if (read_identity(cache, address, kind == BLOB_METHOD) == identity)
		blob->lifetime = lifetime_begin(&cache->collections, vm);
	else
		blob->lifetime.is_over = true;
	cache->memory += sizeof(*blob) + size;
	vector_push(&cache->all, blob);
	return blob;
}

/* Whether BLOB may still be there. Only methods are freed, but other blobs are trimmed. */
static bool is_present(struct code_cache *cache, struct code_blob *blob, u64 time)
{
	bool is_method = blob->kind == BLOB_METHOD;

	if (lifetime_needs_reading(&blob->lifetime, &cache->collections, time))
		lifetime_renew(&blob->lifetime, &cache->collections, cache->vm,
			       read_identity(cache, blob->address, is_method) == blob->identity);
	return !blob->lifetime.is_over;
}

static struct code_blob *seek_blob(struct code_cache *cache, u64 pc, bool was_occupied)
{
	u64 address = find_start(cache, pc);
	struct code_blob *known = table_get(&cache->blobs, address);

	if (known && is_present(cache, known, clock_now()))
		return known;

	struct code_blob *blob = address ? read_blob(cache, address) : NULL;

	if (!blob || blob->lifetime.is_over)
		return NULL;

	u64 compiled_by = blob->kind == BLOB_METHOD ? date_compilation(cache, blob) : 0;

	if (!known && !was_occupied)
		blob->lifetime.from = MIN(blob->lifetime.from, compiled_by);
	else if (blob->kind == BLOB_METHOD)
		blob->lifetime.from = MAX(blob->lifetime.from, compiled_by);
	table_put(&cache->blobs, address, blob);
	return blob;
}

static struct tenant *update_tenant(struct code_cache *cache, u64 pc, struct tenant *tenant)
{
	u64 now = clock_now();
	struct code_blob *blob = seek_blob(cache, pc, tenant && (tenant->blob || tenant->earlier));

	if (!tenant || tenant->blob) {
		tenant = NEW(struct tenant, .earlier = tenant);
		table_put(&cache->segments, pc >> SEGMENT_BITS_MIN, tenant);
		cache->memory += sizeof(*tenant) + 2 * sizeof(struct table_entry);
	}
	tenant->blob = blob;
	tenant->sought_at = now;
	return tenant;
}

struct code_blob *code_cache_find(struct code_cache *cache, u64 pc, u64 time)
{
	if (!code_cache_holds(cache, pc))
		return NULL;
	era_poll(&cache->collections, cache->vm, time);

	struct tenant *tenant = table_get(&cache->segments, pc >> SEGMENT_BITS_MIN);
	bool is_known = tenant && (tenant->blob ? is_present(cache, tenant->blob, time)
						: time <= tenant->sought_at);

	if (!is_known && cache->memory < CODE_CACHE_MEMORY)
		tenant = update_tenant(cache, pc, tenant);
	for (; tenant; tenant = tenant->earlier) {
		struct code_blob *blob = tenant->blob;

		if (blob && lifetime_covers(&blob->lifetime, time))
			return pc >= blob->code && pc - blob->address < blob->copy.size ? blob
											: NULL;
	}
	return NULL;
}

bool code_blob_has(const struct code_blob *blob, u64 address, const char *code)
{
	u64 start = address - blob->address;
	struct bytes found = slice(blob->copy, start, start + strlen(code));

	return found.size && !memcmp(found.data, code, found.size);
}
