#include "symbols/go_names.h"

/* The place that comes before the innermost has only a line, which is the offset. */
static u64 word_of(const struct object *object, u64 offset, size_t depth)
{
	u64 parts[] = {object->identity, offset, depth};

	return typed_frame_standing_word(hash_bytes(parts, sizeof(parts)));
}

bool go_names_in_table(const struct go_table *table, u64 address, struct go_names *names)
{
	struct go_function function;

	/* A signal handler returns to the very start of a function, so its "call" is in padding. */
	if (!table || (!go_function_at(table, address, &function) &&
		       !go_function_at(table, ++address, &function)))
		return false;
	names->count = go_places(table, &function, address, names->places, INLINE_DEPTH_MAX);
	names->offset = address - function.entry;
	return true;
}

bool go_names_in_recording(const struct recording *recording, const struct object *object,
			   u64 offset, struct go_names *names)
{
	const struct typed_frame *frame =
		typed_frame_find(recording->typed_frames, word_of(object, offset, 0));

	names->offset = frame ? frame->line : 0;
	for (names->count = 0; frame && names->count < INLINE_DEPTH_MAX;) {
		frame = typed_frame_find(recording->typed_frames,
					 word_of(object, offset, names->count + 1));
		if (!frame || !frame->symbol)
			return false;
		names->places[names->count++] =
			(struct go_place){frame->symbol, frame->file, frame->line};
		if (!frame->is_inlined)
			return true;
	}
	return false;
}

void go_name_saver_clear(struct go_name_saver *saver)
{
	table_each(entry, &saver->files)
		if (entry->value != saver)
			elf_file_free(entry->value);
	table_deinit(&saver->files);
	*saver = (struct go_name_saver){};
}

/* NULL unless it is a Go program. */
static struct elf_file *file_of(struct go_name_saver *saver, const struct objects *objects,
				const struct object *object)
{
	void *known = table_get(&saver->files, object->identity);

	if (!known) {
		AUTO(elf_file_free) struct elf_file *file = NULL;

		error_free(object_open(objects, object, &file));
		known = file && elf_file_go_table(file) ? TAKE(file) : (void *)saver;
		if (known != saver)
			elf_file_close(known);
		table_put(&saver->files, object->identity, known);
	}
	return known == saver ? NULL : known;
}

static void save(struct go_name_saver *saver, const struct objects *objects,
		 const struct object *object, u64 offset)
{
	struct typed_frames *frames = objects->recording->typed_frames;
	struct elf_file *file = file_of(saver, objects, object);
	struct go_names names;
	u64 address;

	if (!file || frames->memory >= TYPED_FRAMES_MEMORY ||
	    typed_frame_find(frames, word_of(object, offset, 0)) ||
	    !elf_file_address_of(file, offset, &address) ||
	    !go_names_in_table(elf_file_go_table(file), address, &names))
		return;
	typed_frame_define(frames, word_of(object, offset, 0),
			   &(struct typed_frame){.line = names.offset});
	for (size_t i = 0; i < names.count; i++)
		typed_frame_define(frames, word_of(object, offset, i + 1),
				   &(struct typed_frame){names.places[i].function,
							 .file = names.places[i].file,
							 .line = names.places[i].line,
							 .is_inlined = i + 1 < names.count});
}

void go_names_save(struct go_name_saver *saver, const struct objects *objects,
		   const struct address_space *space, struct frames frames)
{
	for (size_t i = 0; i < frames.count; i++) {
		u64 address = frames.addresses[i] - (i > 0);
		u64 hash = address_hash(address, space->version);
		u64 *recent = &saver->recent[hash >> (64 - GO_SAVED_BITS)];

		if (likely(*recent == hash))
			continue;
		*recent = hash;

		const struct range *range = space_at(space, address);

		if (range && range->object->kind == OBJECT_FILE)
			save(saver, objects, range->object, address + range->value);
	}
}
