#include "perfdata/writer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "perfdata/part.h"
#include "symbols/tasks.h"

#include <stdio.h>

#define FLUSH_INTERVAL (200 * MILLISECOND)
#define NEVER (~0ULL)

struct writer {
	struct sink sink;
	struct part *part;
	u64 size_to_check; /* of the part: where it is full or has to be switched */
	bool is_switching;
	bool makes_files;
	bool wants_epoch;
	bool is_full;
	u64 left_out; /* samples that came when it was full */
	u64 flushed_at;
	struct stored_part *finished;

	struct writer_options options;
	struct destination destination;
	const struct recording *recording;
	char *name;

	u64 earlier_size; /* of the finished parts */
	u64 last_stamp;
	string_vector suffixes; /* of the parts that are kept, oldest first */
};

static struct writer *writer_of(const struct sink *sink)
{
	return container_of(sink, struct writer, sink);
}

struct listing {
	struct sink sink;
	struct part *part;
};

static struct error *add_listed(struct sink *sink, const struct event *event)
{
	return part_add(container_of(sink, struct listing, sink)->part, event);
}

static struct error *list_living_tasks(const struct writer *writer)
{
	static const struct sink_ops ops = {.event = add_listed};
	struct listing listing = {{&ops}, writer->part};

	return tasks_replay(writer->recording->tasks, &listing.sink);
}

static struct error *begin_part(struct writer *writer)
{
	const struct writer_options *options = &writer->options;

	/* It stays full if this fails, so that no event comes to a part that is not there. */
	writer->is_full = true;
	TRY(part_new(&writer->destination, writer->recording, options->compression_level,
		     &writer->part));
	TRY(destination_publish(&writer->destination, true));
	if (writer->is_switching)
		TRY(list_living_tasks(writer));

	/* The size counts from here, or a large list of live tasks would make each event a part. */
	u64 switch_size = options->switching.size;
	u64 room = options->max_size - MIN(options->max_size, writer->earlier_size);

	writer->size_to_check = MIN(switch_size ? part_size(writer->part) + switch_size : NEVER,
				    options->max_size ? room : NEVER);
	writer->is_full = writer->wants_epoch = false;
	return NULL;
}

/* As in perf, the local time to a hundredth of a second; but no two parts get the same. */
static char *next_suffix(struct writer *writer)
{
	struct timespec now;
	struct tm local;
	char seconds[32];

	clock_gettime(CLOCK_REALTIME, &now);
	writer->last_stamp =
		MAX(writer->last_stamp + 1, now.tv_sec * 100ULL + now.tv_nsec / (SECOND / 100));
	now.tv_sec = writer->last_stamp / 100;
	strftime(seconds, sizeof(seconds), "%Y%m%d%H%M%S", localtime_r(&now.tv_sec, &local));
	return xasprintf(".%s%02llu", seconds, writer->last_stamp % 100);
}

static struct error *store(struct writer *writer, const struct destination *place,
			   const struct part *part)
{
	stored_part_free(TAKE(writer->finished));
	return stored_part_new(place, part_descriptor(part), writer->options.compression_level,
			       &writer->finished);
}

static struct error *set_aside(struct writer *writer, const struct part *part)
{
	SCOPED(destination_deinit) struct destination aside = {};
	string_vector *suffixes = &writer->suffixes;
	AUTO_FREE char *suffix = next_suffix(writer);

	TRY(destination_set_aside(&writer->destination, suffix, &aside));
	if (writer->options.max_parts)
		vector_push(suffixes, TAKE(suffix));
	if (suffixes->count > writer->options.max_parts) {
		destination_remove(&writer->destination, suffixes->items[0]);
		free(suffixes->items[0]);
		memmove(suffixes->items, suffixes->items + 1, --suffixes->count * sizeof(char *));
	}
	return store(writer, &aside, part);
}

static struct error *finish_part(struct writer *writer, const struct recording *results)
{
	AUTO(part_free) struct part *part = TAKE(writer->part);
	struct error *error = part_finish(part, results);

	writer->earlier_size += part_size(part);
	if (error || !writer->makes_files)
		return error;
	if (writer->is_switching)
		return set_aside(writer, part);
	free(writer->name);
	writer->name = destination_current_path(&writer->destination);
	return store(writer, &writer->destination, part);
}

static struct error *check_size(struct writer *writer)
{
	u64 max_size = writer->options.max_size;

	TRY(part_flush(writer->part));
	if (part_size(writer->part) < writer->size_to_check)
		return NULL;
	writer->is_full = max_size && writer_size(&writer->sink) >= max_size;
	writer->wants_epoch = !writer->is_full;
	writer->size_to_check = max_size ? max_size - MIN(max_size, writer->earlier_size) : NEVER;
	return NULL;
}

static struct error *on_begin(struct sink *sink, const struct recording *recording)
{
	writer_of(sink)->recording = recording;
	return begin_part(writer_of(sink));
}

static struct error *on_event(struct sink *sink, const struct event *event)
{
	struct writer *writer = writer_of(sink);

	if (unlikely(!writer->is_full && part_size(writer->part) >= writer->size_to_check))
		TRY(check_size(writer));
	if (unlikely(writer->is_full)) {
		writer->left_out += event->kind == EVENT_SAMPLE;
		return NULL;
	}
	return part_add(writer->part, event);
}

static struct error *on_advance(struct sink *sink, u64 time)
{
	struct writer *writer = writer_of(sink);

	if (writer->is_full || time == NEVER)
		return NULL;
	part_advance(writer->part, time);
	if (clock_now() < writer->flushed_at + FLUSH_INTERVAL)
		return NULL;
	writer->flushed_at = clock_now();
	return part_flush(writer->part);
}

static struct error *on_epoch(struct sink *sink, struct epoch *epoch)
{
	struct writer *writer = writer_of(sink);
	bool was_full = writer->is_full;

	if (!writer->part)
		return NULL;
	writer->is_full = was_full || !epoch->is_last;
	TRY(finish_part(writer, epoch->results));
	return was_full || epoch->is_last ? NULL : begin_part(writer);
}

static bool on_wants_epoch(struct sink *sink)
{
	return writer_of(sink)->wants_epoch;
}

static bool on_is_full(struct sink *sink)
{
	return writer_of(sink)->is_full;
}

/* What is not a live run has no epochs, and the recording's own results. */
static struct error *on_end(struct sink *sink)
{
	struct writer *writer = writer_of(sink);
	u64 max_size = writer->options.max_size;

	if (writer->is_full && max_size && writer_size(sink) >= max_size)
		log_warning(
			"the recording ends at its --max-size of %s; %s later events are not in it",
			show_size(max_size).text, show_count(writer->left_out).text);
	return writer->part ? finish_part(writer, writer->recording) : NULL;
}

static void on_free(struct sink *sink)
{
	struct writer *writer = writer_of(sink);

	part_free(writer->part);
	stored_part_free(writer->finished);
	destination_deinit(&writer->destination);
	strings_deinit(&writer->suffixes);
	free(writer->name);
	free(writer);
}

static const struct sink_ops writer_ops = {
	.begin = on_begin,
	.event = on_event,
	.advance = on_advance,
	.epoch = on_epoch,
	.wants_epoch = on_wants_epoch,
	.is_full = on_is_full,
	.end = on_end,
	.free = on_free,
};

struct error *writer_new(const struct writer_options *options, struct sink **writer)
{
	bool is_switching = switching_is_on(&options->switching);

	if (options->max_parts && !is_switching)
		return error_usage("--switch-max-files needs --switch-output");

	struct writer *fresh = NEW(struct writer, .sink = {&writer_ops}, .options = *options,
				   .is_switching = is_switching);
	AUTO(sink_free) struct sink *sink = &fresh->sink;
	struct destination *destination = &fresh->destination;

	TRY(destination_init(destination, options->path ?: "perf.data"));
	if (isatty(destination->stream))
		return error_hint(error_new("a recording is not written to a terminal"),
				  "redirect it, or pipe it into 'weir script -i -'");
	if (is_switching && destination->stream >= 0)
		return error_usage("--switch-output needs a file, which %s is not",
				   destination->path);
	fresh->makes_files = destination->stream < 0;
	fresh->name = xasprintf("%s%s", destination->path, is_switching ? ".*" : "");
	*writer = TAKE(sink);
	return NULL;
}

u64 writer_size(const struct sink *writer)
{
	const struct part *part = writer_of(writer)->part;

	return writer_of(writer)->earlier_size + (part ? part_size(part) : 0);
}

const char *writer_name(const struct sink *writer)
{
	return writer_of(writer)->name;
}

bool writer_makes_files(const struct sink *writer)
{
	return writer_of(writer)->makes_files;
}

struct stored_part *writer_take_part(struct sink *writer)
{
	return TAKE(writer_of(writer)->finished);
}
