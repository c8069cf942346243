#include "languages/javascript/code.h"

#include "languages/javascript/positions.h"

#define PAGE 4096
#define CHUNK (256 * KIB)   /* the heap's own pages; no code starts in one and ends in the next */
#define OBJECT_ALIGNMENT 16 /* of one that holds instructions */
#define PAGE_CODES_MAX 128
#define COPY_MAX MIB
#define INLININGS_MAX 1024
#define KIND_MASK 15
#define HINTS 3

#define ARRAY_LENGTH 8
#define ARRAY_ITEMS 16
#define FEEDBACK_SHARED 24
#define WRAPPED 8
#define WEAK 2

static size_t code_memory(const struct v8_code *code)
{
	return sizeof(*code) + code->instructions.size + code->positions.size +
	       code->inlinings.count * sizeof(struct v8_inlining);
}

static void code_deinit(struct v8_code *code)
{
	buffer_deinit(&code->instructions);
	buffer_deinit(&code->positions);
	vector_deinit(&code->inlinings);
}

static void forget_codes(struct v8_isolate *isolate, struct v8_code *code)
{
	for (struct v8_code *earlier; code; code = earlier) {
		earlier = code->earlier;
		isolate->heap.memory -= code_memory(code);
		code_deinit(code);
		free(code);
	}
}

static void forget_all(struct v8_isolate *isolate)
{
	table_each(entry, &isolate->pages)
		forget_codes(isolate, entry->value);
	table_deinit(&isolate->pages);
	isolate->pages = (struct table){};
	v8_heap_clear(&isolate->heap);
}

struct v8_isolate *v8_isolate_new(const struct vm *vm, const struct v8_layout *layout, u64 address)
{
	u64 copy = vm_value(vm, address + layout->builtins, u64);
	u32 size = vm_value(vm, address + layout->builtins + sizeof(u64), u32);
	/* The clock is known to have stood at 0 when V8 was loaded. */
	struct era era = {address + layout->collection_clock, .polled = vm->loaded};

	return NEW(struct v8_isolate, address, {vm, layout}, era,
		   {{vm_value(vm, layout->original_builtins, u64), size}, {copy, size}});
}

void v8_isolate_free(struct v8_isolate *isolate)
{
	if (isolate)
		forget_all(isolate);
	free(isolate);
}

void v8_isolate_prepare(struct v8_isolate *isolate, u64 time)
{
	era_poll(&isolate->era, isolate->heap.vm, time);
	if (isolate->heap.memory > V8_CODE_MEMORY)
		forget_all(isolate);
}

static bool copy(const struct v8_heap *heap, u64 address, u64 size, struct buffer *to)
{
	if (!size || size > COPY_MAX)
		return !size;
	to->size = vm_read(heap->vm, address, buffer_room(to, size), size) ? size : 0;
	return to->size;
}

static bool copy_array(const struct v8_heap *heap, u64 array, struct buffer *to)
{
	u64 length = v8_field(heap, array, ARRAY_LENGTH);

	return v8_is_reference(array) && v8_is_integer(length) &&
	       copy(heap, array - 1 + ARRAY_ITEMS, length >> 32, to);
}

static bool read_inlinings(struct v8_heap *heap, u64 data, struct v8_code *code)
{
	const struct v8_offsets *at = &heap->layout->at;
	SCOPED(buffer_deinit) struct buffer table = {};
	u64 literals = v8_field(heap, data, at->data_literals);
	struct {
		u64 position; /* of the call */
		s32 literal;  /* that is the function; -1 for the one that it is all inlined into */
	} entry;

	if (!copy_array(heap, v8_field(heap, data, at->data_inlinings), &table) ||
	    table.size > INLININGS_MAX * sizeof(entry))
		return false;
	for (size_t done = 0; done + sizeof(entry) <= table.size; done += sizeof(entry)) {
		memcpy(&entry, table.data + done, sizeof(entry));

		u64 offset = ARRAY_ITEMS + entry.literal * sizeof(u64);
		u64 shared = entry.literal < 0 ? code->shared : v8_field(heap, literals, offset);
		u64 word = v8_function_word(heap, shared & ~WEAK, true)
				   ?: vm_frame(heap->vm, (struct typed_frame){.is_inlined = true});

		vector_push(&code->inlinings, {word, v8_position_inlining(entry.position)});
	}
	return true;
}

static bool read_optimised(struct v8_heap *heap, u64 object, u64 data, struct v8_code *code)
{
	const struct v8_offsets *at = &heap->layout->at;

	code->shared = v8_field(heap, data, at->data_shared);
	if (!v8_has_type(heap, code->shared, heap->layout->types.shared))
		code->shared = v8_field(heap, code->shared, WRAPPED);
	code->word = v8_function_word(heap, code->shared, false);
	if (!code->word || !copy(heap, code->span.start, code->span.size, &code->instructions) ||
	    !read_inlinings(heap, data, code))
		return false;
	return !code->inlinings.count ||
	       copy_array(heap, v8_field(heap, object, at->code_positions), &code->positions);
}

/* The map of all maps is its own. */
static bool is_map(const struct v8_heap *heap, u64 object)
{
	u64 map = v8_field(heap, object, 0);

	return map && v8_field(heap, map, 0) == map;
}

/* A string or an array has its length where a map has its type. */
static bool is_instructions_map(struct v8_isolate *isolate, u64 word)
{
	const struct v8_heap *heap = &isolate->heap;

	if (!isolate->instructions_map && !(word >> 47) &&
	    v8_type_in(heap, word) == heap->layout->types.instructions && is_map(heap, word))
		isolate->instructions_map = word;
	return word && word == isolate->instructions_map;
}

/* The nearest object with instructions that starts before PC, or 0. */
static u64 find_holder(struct v8_isolate *isolate, u64 pc)
{
	u64 words[PAGE / sizeof(u64)];

	for (u64 at = pc & -OBJECT_ALIGNMENT, page = 0; at % CHUNK; at -= OBJECT_ALIGNMENT) {
		if (page != (at & -PAGE)) {
			page = at & -PAGE;
			if (!vm_read(isolate->heap.vm, page, words, sizeof(words)))
				break;
		}
		if (is_instructions_map(isolate, words[at % PAGE / sizeof(u64)]))
			return at + 1;
	}
	return 0;
}

static bool read_machine_code(struct v8_isolate *isolate, u64 pc, struct v8_code *code)
{
	struct v8_heap *heap = &isolate->heap;
	const struct v8_offsets *at = &heap->layout->at;
	u64 holder = find_holder(isolate, pc);

	if (!holder) {
		*code = (struct v8_code){.kind = V8_NATIVE, .span = {pc & -PAGE, PAGE}};
		return vm_read(heap->vm, pc, &(u8){0}, 1);
	}

	u64 object = at->instructions_code ? v8_field(heap, holder, at->instructions_code) : holder;
	u64 data = v8_field(heap, object, at->code_data);
	u32 kind = v8_field(heap, object, at->code_flags) & KIND_MASK;

	code->span.start = holder - 1 + at->instructions;
	code->span.size = (u32)v8_field(heap, object, at->code_size);
	if (!v8_has_type(heap, object, heap->layout->types.code) || !v8_span_has(code->span, pc))
		return false;
	if (kind < heap->layout->types.baseline_kind) {
		code->kind = V8_NO_FUNCTION;
	} else if (kind == heap->layout->types.baseline_kind) {
		code->kind = V8_BASELINE;
		code->bytecode = data;
	} else {
		code->kind = V8_OPTIMISED;
		return read_optimised(heap, object, data, code);
	}
	return true;
}

static bool read_bytecode(struct v8_heap *heap, u64 bytecode, u64 shared, struct v8_code *code)
{
	*code = (struct v8_code){.kind = V8_BYTECODE, .span = {bytecode, 1}, .shared = shared};
	if (v8_function_bytecode(heap, shared) == bytecode)
		code->word = v8_function_word(heap, shared, false);
	return code->word;
}

static bool is_same_buffer(const struct buffer *one, const struct buffer *other)
{
	return one->size == other->size &&
	       (!one->size || !memcmp(one->data, other->data, one->size));
}

static bool is_unchanged(struct v8_isolate *isolate, const struct v8_code *code, u64 address)
{
	SCOPED(code_deinit) struct v8_code now = {};
	bool is_there = code->kind == V8_BYTECODE
				? read_bytecode(&isolate->heap, address, code->shared, &now)
				: read_machine_code(isolate, address, &now);

	if (!is_there || now.kind != code->kind || now.span.start != code->span.start ||
	    now.word != code->word || now.bytecode != code->bytecode ||
	    now.inlinings.count != code->inlinings.count)
		return false;
	for (size_t i = 0; i < now.inlinings.count; i++)
		if (now.inlinings.items[i].word != code->inlinings.items[i].word)
			return false;
	return is_same_buffer(&now.positions, &code->positions);
}

static void follow_hints(const struct v8_heap *heap, const struct v8_hints *hints,
			 u64 shared[HINTS])
{
	shared[0] = v8_field(heap, hints->closure, heap->layout->at.function_shared);
	shared[1] = v8_field(heap, hints->feedback[0], FEEDBACK_SHARED);
	shared[2] = v8_field(heap, hints->feedback[1], FEEDBACK_SHARED);
}

/* A dead function still points to where its bytecode was, so the frame must lead to it as well. */
static bool is_still_run(struct v8_isolate *isolate, const struct v8_code *bytecode,
			 const struct v8_hints *hints)
{
	u64 shared[HINTS];

	follow_hints(&isolate->heap, hints, shared);
	for (size_t i = 0; i < HINTS; i++)
		if (shared[i] == bytecode->shared)
			return is_unchanged(isolate, bytecode, bytecode->span.start);
	return false;
}

/* Code that has run in an era lives until its end. HINTS are given for bytecode. */
static bool was_there(struct v8_isolate *isolate, struct v8_code *code, u64 address,
		      const struct v8_hints *hints, u64 time)
{
	struct lifetime *lifetime = &code->lifetime;
	struct era *era = &isolate->era;

	if (code->confirmed_in == era->since && !lifetime->is_over)
		lifetime->until = lifetime->read_at = MAX(lifetime->until, era->polled);
	if (!lifetime_needs_reading(lifetime, era, time))
		return lifetime_covers(lifetime, time);
	if (!hints)
		lifetime_renew(lifetime, era, isolate->heap.vm,
			       is_unchanged(isolate, code, address));
	if (hints ? !is_still_run(isolate, code, hints) : !lifetime_covers(lifetime, time))
		return false;
	if (time >= era->since)
		code->confirmed_in = era->since;
	return true;
}

/* A word that was taken for a return address may point into a page of bytecode. */
static u64 page_key(u64 address, bool is_bytecode)
{
	return address / PAGE * 2 + is_bytecode;
}

static const struct v8_code *recall(struct v8_isolate *isolate, u64 address,
				    const struct v8_hints *hints, u64 time)
{
	struct v8_code *code = table_get(&isolate->pages, page_key(address, hints));

	while (code && !(v8_span_has(code->span, address) && time >= code->lifetime.from &&
			 was_there(isolate, code, address, hints, time)))
		code = code->earlier;
	return code;
}

static bool can_learn(const struct v8_isolate *isolate, u64 time)
{
	return time >= isolate->era.since && !isolate->era.is_last;
}

/* Takes what has just been read, unless a collection has come between it and the sample. */
static const struct v8_code *learn(struct v8_isolate *isolate, struct v8_code *read, u64 address,
				   u64 time)
{
	read->lifetime = lifetime_begin(&isolate->era, isolate->heap.vm);
	read->confirmed_in = isolate->era.since;
	if (!can_learn(isolate, time))
		return NULL;

	struct v8_code *code = xmemdup(read, sizeof(*read)), *last = code;

	*read = (struct v8_code){};
	code->earlier =
		table_put(&isolate->pages, page_key(address, code->kind == V8_BYTECODE), code);
	isolate->heap.memory += code_memory(code);
	for (u32 count = 1; count < PAGE_CODES_MAX && last->earlier; count++)
		last = last->earlier;
	forget_codes(isolate, TAKE(last->earlier));
	return code;
}

const struct v8_code *v8_machine_code(struct v8_isolate *isolate, u64 pc, u64 time)
{
	static const struct v8_code builtin = {.kind = V8_BUILTIN}, native = {.kind = V8_NATIVE};

	if (v8_span_has(isolate->builtins[0], pc) || v8_span_has(isolate->builtins[1], pc))
		return &builtin;
	if (v8_span_has(isolate->heap.layout->text, pc))
		return &native;

	const struct v8_code *known = recall(isolate, pc, NULL, time);
	SCOPED(code_deinit) struct v8_code read = {};

	if (known || !can_learn(isolate, time) || !read_machine_code(isolate, pc, &read))
		return known;
	return learn(isolate, &read, pc, time);
}

const struct v8_code *v8_bytecode(struct v8_isolate *isolate, u64 bytecode,
				  const struct v8_hints *hints, u64 time)
{
	struct v8_heap *heap = &isolate->heap;
	const struct v8_code *known = recall(isolate, bytecode, hints, time);

	if (known || !can_learn(isolate, time))
		return known;

	u64 shared[HINTS];
	struct v8_code read;

	follow_hints(heap, hints, shared);
	for (size_t i = 0; i < HINTS; i++)
		if (read_bytecode(heap, bytecode, shared[i], &read))
			return learn(isolate, &read, bytecode, time);
	return NULL;
}

/* A function is inlined after the one that calls it, so the numbers fall. */
void v8_code_add_inlined(const struct v8_code *code, u64 pc, struct stack_walk *walk, u64 sp)
{
	struct bytes table = {(const u8 *)code->positions.data, code->positions.size};
	s32 number = v8_position_inlining(v8_position_at(table, pc - code->span.start));

	for (s32 limit = (s32)code->inlinings.count; number >= 0 && number < limit;) {
		stack_walk_add(walk, code->inlinings.items[number].word, sp);
		limit = number;
		number = code->inlinings.items[number].parent;
	}
}
