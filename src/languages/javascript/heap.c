#include "languages/javascript/heap.h"

#include "base/clock.h"
#include "base/text.h"
#include "languages/characters.h"

/* Offsets that all versions share. */
#define MAP_TYPE 12
#define STRING_LENGTH 12
#define STRING_BODY 16 /* its characters, or the string that has them, or its first half */
#define STRING_MORE 24 /* its second half, its offset in the other, or external characters */
#define SHARED_DATA 8
#define SCOPE_LOCAL_COUNT 24
#define SCRIPT_SOURCE 8
#define SCRIPT_NAME 16
#define SCRIPT_FIRST_LINE 24
#define SCRIPT_ID 64

/* A string's type is made of these. */
enum {
	STRING_FLAT,
	STRING_JOINED,
	STRING_EXTERNAL,
	STRING_SLICE,
	STRING_ALIAS = 5,
	STRING_FORM = 7,
	STRING_IS_NARROW = 8,
	STRING_IS_HIDDEN = 16, /* only its owner knows where the characters are */
	STRING_TYPES = 128,
};

#define NO_TYPE 0xffff
#define LOCAL_NAMES_MAX 75 /* from so many, a scope has a hash table of them */
#define STRING_PARTS_MAX 64
#define CHUNK 4096 /* characters */
#define SOURCE_PATIENCE (5 * MILLISECOND)

struct script {
	u64 tried_until; /* its source is, if it cannot be read; 0 once that is settled */
	VECTOR(u32) line_ends;
	u32 length; /* of what has been read */
};

/* Passes a string's characters on in pieces. */
struct string_reader {
	const struct v8_heap *heap;
	void (*take)(void *context, struct bytes characters, u32 character_size);
	void *context;
	u32 parts;
};

u64 v8_field(const struct v8_heap *heap, u64 object, u64 offset)
{
	return v8_is_reference(object) ? vm_value(heap->vm, object - 1 + offset, u64) : 0;
}

static s32 integer_at(const struct v8_heap *heap, u64 object, u64 offset)
{
	return (s32)(v8_field(heap, object, offset) >> 32);
}

u32 v8_type_in(const struct v8_heap *heap, u64 map)
{
	u16 type;

	return v8_is_reference(map) && vm_read(heap->vm, map - 1 + MAP_TYPE, &type, sizeof(type))
		       ? type
		       : NO_TYPE;
}

static u32 type_of(const struct v8_heap *heap, u64 object)
{
	return v8_type_in(heap, v8_field(heap, object, 0));
}

bool v8_has_type(const struct v8_heap *heap, u64 object, u32 type)
{
	return type_of(heap, object) == type;
}

static u32 string_length(const struct v8_heap *heap, u64 string)
{
	return vm_value(heap->vm, string - 1 + STRING_LENGTH, u32);
}

static bool read_characters(struct string_reader *reader, u64 address, u32 count, u32 size)
{
	u8 chunk[CHUNK * sizeof(u16)];

	for (u64 done = 0; done < count; done += CHUNK) {
		size_t bytes = MIN(count - done, CHUNK) * size;

		if (!vm_read(reader->heap->vm, address + done * size, chunk, bytes))
			return false;
		reader->take(reader->context, (struct bytes){chunk, bytes}, size);
	}
	return true;
}

/* Reads COUNT characters from FIRST on, or as many as there are. */
static bool read_string(struct string_reader *reader, u64 string, u32 first, u32 count)
{
	const struct v8_heap *heap = reader->heap;
	u32 type = type_of(heap, string), length = string_length(heap, string);

	if (type >= STRING_TYPES || reader->parts++ >= STRING_PARTS_MAX)
		return false;
	count = MIN(count, length - MIN(first, length));
	if (!count)
		return true;

	u64 size = type & STRING_IS_NARROW ? 1 : 2;
	u64 body = v8_field(heap, string, STRING_BODY), more = v8_field(heap, string, STRING_MORE);
	u32 half;

	switch (type & STRING_FORM) {
	case STRING_FLAT:
		return read_characters(reader, string - 1 + STRING_BODY + first * size, count,
				       size);
	case STRING_EXTERNAL:
		return !(type & STRING_IS_HIDDEN) &&
		       read_characters(reader, more + first * size, count, size);
	case STRING_SLICE:
		return read_string(reader, body, first + (more >> 32), count);
	case STRING_ALIAS:
		return read_string(reader, body, first, count);
	case STRING_JOINED:
		half = string_length(heap, body);
		return read_string(reader, body, first, count) &&
		       read_string(reader, more, first - MIN(first, half),
				   count - MIN(count, half - MIN(first, half)));
	default:
		return false;
	}
}

static void take_text(void *text, struct bytes characters, u32 character_size)
{
	characters_to_utf8(text, characters, character_size);
}

/* False, with TEXT empty, if STRING is not one. */
static bool read_text(const struct v8_heap *heap, u64 string, struct buffer *text)
{
	if (read_string(&(struct string_reader){heap, take_text, text}, string, 0,
			TYPED_FRAME_TEXT_MAX))
		return true;
	text->size = 0;
	return false;
}

static void take_lines(void *context, struct bytes characters, u32 character_size)
{
	struct script *script = context;

	for (size_t at = 0; at < characters.size && script->line_ends.count < V8_LINES_MAX;
	     at += character_size, script->length++)
		if (characters.data[at] == '\n' &&
		    (character_size == 1 || !characters.data[at + 1]))
			vector_push(&script->line_ends, script->length);
}

/*
 * An isolate never gives a script's id to another. NULL if the source cannot be read just now, as
 * while a collection moves it.
 */
static const struct script *script_lines(struct v8_heap *heap, u64 object)
{
	u64 id = v8_field(heap, object, SCRIPT_ID);
	struct script *script = table_get(&heap->scripts, id);

	if (!script) {
		script = NEW(struct script, .tried_until = clock_now() + SOURCE_PATIENCE);
		table_put(&heap->scripts, id, script);
		heap->memory += 4 * sizeof(*script);
	}
	if (!script->tried_until)
		return script;
	if (!read_string(&(struct string_reader){heap, take_lines, script},
			 v8_field(heap, object, SCRIPT_SOURCE), 0, V8_SOURCE_MAX) &&
	    clock_now() < script->tried_until) {
		vector_deinit(&script->line_ends);
		*script = (struct script){.tried_until = script->tried_until};
		return NULL;
	}
	script->tried_until = 0;
	heap->memory += script->line_ends.count * sizeof(u32);
	return script;
}

static u32 line_at(const struct v8_heap *heap, u64 object, const struct script *script,
		   u32 position)
{
	size_t low = 0, high = script->line_ends.count;

	if (position >= script->length)
		return 0;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (script->line_ends.items[middle] < position)
			low = middle + 1;
		else
			high = middle;
	}
	return MAX((s64)low + 1 + integer_at(heap, object, SCRIPT_FIRST_LINE), 0);
}

void v8_heap_clear(struct v8_heap *heap)
{
	table_each(entry, &heap->scripts) {
		struct script *script = entry->value;

		vector_deinit(&script->line_ends);
		free(script);
	}
	table_deinit(&heap->scripts);
	*heap = (struct v8_heap){heap->vm, heap->layout};
}

u64 v8_function_bytecode(const struct v8_heap *heap, u64 shared)
{
	u64 data = v8_field(heap, shared, SHARED_DATA);

	if (v8_has_type(heap, data, heap->layout->types.code))
		data = v8_field(heap, data, heap->layout->at.code_data);
	return v8_has_type(heap, data, heap->layout->types.bytecode) ? data : 0;
}

/*
 * After its variables, a function's scope has its name, a number, and the name that was inferred
 * from where it is assigned. The scope of a whole script lacks the last.
 */
static bool read_scope(const struct v8_heap *heap, u64 scope, struct buffer *name, u32 *position)
{
	const struct v8_offsets *at = &heap->layout->at;
	u64 locals = (u32)integer_at(heap, scope, SCOPE_LOCAL_COUNT);
	u64 names =
		at->scope_locals + sizeof(u64) * (locals + (locals < LOCAL_NAMES_MAX ? locals : 1));
	u64 own = v8_field(heap, scope, names), inferred = v8_field(heap, scope, names + 16);

	if (!v8_has_type(heap, scope, heap->layout->types.scope))
		return false;
	if (v8_is_reference(own) && !read_text(heap, own, name))
		return false;
	if (!name->size && v8_is_integer(v8_field(heap, scope, names + 8)))
		read_text(heap, inferred, name);
	*position = integer_at(heap, scope,
			       at->scope_start ?: names + (v8_is_reference(inferred) ? 24 : 16));
	return true;
}

static enum code_owner owner_of(const char *file)
{
	return text_after(file, "node:")	? OWNER_RUNTIME
	       : strstr(file, "/node_modules/") ? OWNER_PACKAGE
						: OWNER_PROGRAM;
}

u64 v8_function_word(struct v8_heap *heap, u64 shared, bool is_inlined)
{
	const struct v8_layout *layout = heap->layout;
	SCOPED(buffer_deinit) struct buffer name = {}, location = {};
	u64 script = v8_field(heap, shared, layout->at.shared_script);
	u32 position, line = 0;

	if (!v8_has_type(heap, shared, layout->types.shared) ||
	    !read_scope(heap, v8_field(heap, shared, layout->at.shared_name), &name, &position))
		return 0;
	if (v8_has_type(heap, script, layout->types.script)) {
		const struct script *lines = script_lines(heap, script);

		if (!lines)
			return 0;
		read_text(heap, v8_field(heap, script, SCRIPT_NAME), &location);
		line = line_at(heap, script, lines, position);
	}

	const char *file = text_after(buffer_text(&location), "file://") ?: buffer_text(&location);

	return vm_frame(heap->vm, (struct typed_frame){
					  .symbol = name.size ? buffer_text(&name) : "(anonymous)",
					  .file = *file ? file : NULL,
					  .line = line,
					  .owner = owner_of(file),
					  .is_inlined = is_inlined,
				  });
}
