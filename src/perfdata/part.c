#include "perfdata/part.h"

#include "base/clock.h"
#include "base/file.h"
#include "perfdata/encode.h"
#include "perfdata/notes.h"

#include <errno.h>
#include <zstd.h>

/* Few system calls, from a buffer that stays in the processor's cache. */
#define FLUSH_SIZE (256 * KIB)
/* An event that is late by less than this still finds its place in perf. */
#define ROUND_INTERVAL (500 * MILLISECOND)

struct part {
	struct buffer pending;
	struct description description;
	const struct stream *first_stream;
	const char *path;
	int fd;
	bool is_file;
	bool has_failed;
	u64 written;
	u64 round_time;
	bool round_has_events;
	struct table typed_frames; /* those that it has notes for, by word */
	size_t standing_frames;	   /* how many of those it has */
	ZSTD_CCtx *compressor;
	struct buffer compressed;
};

/* Writes BYTES and empties it. */
static struct error *write_out(struct part *part, struct buffer *bytes)
{
	size_t size = bytes->size;

	bytes->size = 0;
	if (part->has_failed)
		return NULL;

	struct error *error = file_write_all(part->fd, part->path, bytes->data, size);

	if (!error) {
		part->written += size;
		return NULL;
	}
	part->has_failed = true;
	if (!part->is_file || !part->written)
		return error;
	part->written = lseek(part->fd, 0, SEEK_CUR);
	return error_hint(error, "what was recorded until then can be read");
}

/* All records continue one zstd stream, which is flushed at the end of each. */
static struct error *compress(struct part *part)
{
	struct buffer *out = &part->compressed;

	for (size_t done = 0; done < part->pending.size; done += COMPRESSION_STEP) {
		size_t start = record_begin(out, RECORD_COMPRESSED, 0);
		size_t room = MAX_RECORD_SIZE - sizeof(struct perf_event_header);
		ZSTD_inBuffer from = {part->pending.data + done,
				      MIN(part->pending.size - done, COMPRESSION_STEP)};
		ZSTD_outBuffer to = {buffer_room(out, room), room};
		size_t left = ZSTD_compressStream2(part->compressor, &to, &from, ZSTD_e_flush);

		if (left) {
			part->has_failed = true;
			return error_new("cannot compress %s: %s", part->path,
					 ZSTD_getErrorName(left));
		}
		out->size += to.pos;
		record_set_size(out, start);
	}
	part->pending.size = 0;
	return NULL;
}

struct error *part_flush(struct part *part)
{
	describe_new_files(&part->description, &part->pending);
	if (!part->compressor || part->has_failed)
		return write_out(part, &part->pending);
	TRY(compress(part));
	return write_out(part, &part->compressed);
}

struct error *part_new(struct destination *destination, const struct recording *recording,
		       u32 compression_level, struct part **part)
{
	AUTO(part_free)
	struct part *fresh =
		NEW(struct part, .description = {recording, compression_level},
		    .path = destination->path, .fd = -1, .is_file = destination->stream < 0);

	vector_each(stream, &recording->streams)
		if (!fresh->first_stream && !(*stream)->is_internal)
			fresh->first_stream = *stream;
	if (!fresh->first_stream || recording->streams.count > MAX_STREAMS)
		return error_new("a recording has between 1 and %d events", MAX_STREAMS);
	if (compression_level) {
		fresh->compressor = ZSTD_createCCtx();
		if (!fresh->compressor)
			return error_errno(ENOMEM, "cannot compress %s", fresh->path);
		ZSTD_CCtx_setParameter(fresh->compressor, ZSTD_c_compressionLevel,
				       compression_level);
	}
	TRY(destination_open_draft(destination, &fresh->fd));
	describe_prologue(&fresh->description, &fresh->pending);
	TRY(write_out(fresh, &fresh->pending));
	fresh->description.data.offset = fresh->written;
	*part = TAKE(fresh);
	return NULL;
}

void part_free(struct part *part)
{
	if (!part)
		return;
	cleanup_descriptor(&part->fd);
	buffer_deinit(&part->pending);
	buffer_deinit(&part->compressed);
	description_deinit(&part->description);
	table_deinit(&part->typed_frames);
	ZSTD_freeCCtx(part->compressor);
	free(part);
}

/* A frame's note comes before its first sample, so a file that is cut anywhere has its names. */
static void add_typed_frames(struct part *part, struct frames frames)
{
	const struct typed_frames *known = part->description.recording->typed_frames;

	while (known && part->standing_frames < known->standing.count) {
		u64 word = known->standing.items[part->standing_frames++];

		notes_add_frame(&part->pending, word, typed_frame_find(known, word));
	}
	for (size_t i = 0; i < frames.count; i++) {
		u64 word = frames.addresses[i];

		if (likely(!word_is_typed(word)) || table_get(&part->typed_frames, word))
			continue;

		const struct typed_frame *frame = typed_frame_find(known, word);

		if (frame) {
			table_put(&part->typed_frames, word, (void *)frame);
			notes_add_frame(&part->pending, word, frame);
		}
	}
}

struct error *part_add(struct part *part, const struct event *event)
{
	struct description *description = &part->description;

	part->round_has_events = true;
	if (likely(event->kind == EVENT_SAMPLE)) {
		add_typed_frames(part, event->sample.user_frames);
		encode_sample(&part->pending, event);
		description->first_sample_time = description->first_sample_time ?: event->time;
		description->last_sample_time = MAX(description->last_sample_time, event->time);
	} else {
		encode_side_event(&part->pending, event, part->first_stream);
		if (event->kind == EVENT_MMAP)
			describe_mapping(description, event);
	}
	return unlikely(part->pending.size >= FLUSH_SIZE) ? part_flush(part) : NULL;
}

static void add_round(struct part *part)
{
	record_end(&part->pending, record_begin(&part->pending, RECORD_FINISHED_ROUND, 0));
}

void part_advance(struct part *part, u64 time)
{
	if (time < part->round_time + ROUND_INTERVAL)
		return;
	part->round_time = time;
	/* An idle recording does not grow. */
	if (part->round_has_events)
		add_round(part);
	part->round_has_events = false;
}

/* If there is no room for the trailer, the file stays whole in pipe form. */
static struct error *turn_into_file_form(struct part *part)
{
	struct section *data = &part->description.data;

	data->size = part->written - data->offset;

	struct file_header header = describe_trailer(&part->description, &part->pending);
	struct error *error = write_out(part, &part->pending);

	if (!error && pwrite(part->fd, &header, sizeof(header), 0) != sizeof(header))
		error = error_errno(errno, "cannot write %s", part->path);
	if (error && !ftruncate(part->fd, data->offset + data->size))
		part->written = data->offset + data->size;
	return error;
}

struct error *part_finish(struct part *part, const struct recording *results)
{
	const struct recording *recording = part->description.recording;

	describe_new_files(&part->description, &part->pending);
	notes_add_results(&part->pending, results);
	/*
	 * After two rounds perf has shown every event, should a kill make it trip on the trailer.
	 */
	add_round(part);
	add_round(part);
	notes_add_end(&part->pending, recording->cut_short);
	TRY(part_flush(part));
	return part->is_file && !part->has_failed ? turn_into_file_form(part) : NULL;
}

u64 part_size(const struct part *part)
{
	return part->written + part->pending.size;
}

int part_descriptor(const struct part *part)
{
	return part->fd;
}
