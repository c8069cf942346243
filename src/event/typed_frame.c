#include "event/typed_frame.h"

#define WORD_MASK ((1ULL << 56) - 1)
#define ENTRY_OVERHEAD 96 /* of the allocator and the tables */

void typed_frames_free(struct typed_frames *frames)
{
	if (!frames)
		return;
	interner_deinit(&frames->texts);
	interner_deinit(&frames->frames);
	table_deinit(&frames->by_word);
	vector_deinit(&frames->standing);
	free(frames);
}

static const void *keep(struct typed_frames *frames, struct interner *store, const void *data,
			size_t size)
{
	size_t count = store->by_number.count;
	u32 number = intern(store, data, size);

	frames->memory += number == count ? size + ENTRY_OVERHEAD : 0;
	return interned(store, number).data;
}

static const char *keep_text(struct typed_frames *frames, const char *text)
{
	if (!text || !*text)
		return NULL;
	return keep(frames, &frames->texts, text, strnlen(text, TYPED_FRAME_TEXT_MAX));
}

/* Equal frames give one pointer. */
static const struct typed_frame *keep_frame(struct typed_frames *frames,
					    const struct typed_frame *frame)
{
	struct typed_frame copy = {
		.symbol = keep_text(frames, frame->symbol),
		.language = keep_text(frames, frame->language),
		.file = keep_text(frames, frame->file),
		.line = frame->line,
		.owner = MIN(frame->owner, OWNER_RUNTIME),
		.is_inlined = !!frame->is_inlined,
	};

	return keep(frames, &frames->frames, &copy, sizeof(copy));
}

static u64 hash_text(const char *text)
{
	return text ? hash_bytes(text, strnlen(text, TYPED_FRAME_TEXT_MAX)) : 0;
}

/* Words come from the contents, so those added while a file is read do not take the file's. */
u64 typed_frame_add(struct typed_frames *frames, const struct typed_frame *frame)
{
	u64 parts[] = {hash_text(frame->symbol), hash_text(frame->language), hash_text(frame->file),
		       (u64)frame->line << 32 | frame->owner << 1 | !!frame->is_inlined};
	u64 word = TYPED_FRAME_UNKNOWN | (hash_bytes(parts, sizeof(parts)) & WORD_MASK) | 1;
	const struct typed_frame *known = typed_frame_find(frames, word);

	if (!known && frames->memory >= TYPED_FRAMES_MEMORY)
		return TYPED_FRAME_UNKNOWN;

	const struct typed_frame *kept = keep_frame(frames, frame);

	if (!known)
		table_put(&frames->by_word, word, (void *)kept);
	return !known || known == kept ? word : TYPED_FRAME_UNKNOWN;
}

void typed_frame_define(struct typed_frames *frames, u64 word, const struct typed_frame *frame)
{
	/* Twice the writer's limit, so that all that it wrote is read. */
	if (!word_is_typed(word) || typed_frame_find(frames, word) ||
	    frames->memory >= 2 * TYPED_FRAMES_MEMORY)
		return;
	table_put(&frames->by_word, word, (void *)keep_frame(frames, frame));
	frames->memory += 2 * sizeof(struct table_entry);
	if (word == typed_frame_standing_word(word << 8))
		vector_push(&frames->standing, word);
}

const struct typed_frame *typed_frame_find(const struct typed_frames *frames, u64 word)
{
	return frames ? table_get(&frames->by_word, word) : NULL;
}
