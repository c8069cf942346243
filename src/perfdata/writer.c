#include "perfdata/writer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "perfdata/part.h"
#include "perfdata/reader.h"
#include "symbols/tasks.h"

#include <stdio.h>

#define FLUSH_INTERVAL (200 * MILLISECOND)
/* An event that is late by less than this still finds its place in perf. */
#define ROUND_INTERVAL (500 * MILLISECOND)
#define NEVER (~0ULL)

struct writer {
	struct sink sink;
	struct part *part;
	u64 size_to_check; /* of the part: where it is full or has to be switched */
	u64 time_to_switch;
	bool is_switching;
	bool is_full;
	bool is_single_file;
	bool is_rewriting;
	u64 left_out; /* samples that came when it was full */
	u64 flushed_at;
	u64 round_time;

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

	TRY(part_new(&writer->destination, writer->recording, options->compression_level,
		     &writer->part));
	if (!writer->is_rewriting)
		TRY(destination_publish(&writer->destination, true));
	if (writer->is_switching)
		TRY(list_living_tasks(writer));

	/* The size counts from here, or a large list of live tasks would make each event a part. */
	u64 switch_size = options->switching.size;
	u64 room = options->max_size - MIN(options->max_size, writer->earlier_size);

	writer->size_to_check = MIN(switch_size ? part_size(writer->part) + switch_size : NEVER,
				    options->max_size ? room : NEVER);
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

static struct error *set_part_aside(struct writer *writer)
{
	string_vector *suffixes = &writer->suffixes;
	AUTO_FREE char *suffix = next_suffix(writer);

	TRY(destination_set_aside(&writer->destination, suffix));
	log_note("wrote %s%s (%s)", writer->destination.path, suffix,
		 show_size(part_size(writer->part)).text);
	writer->earlier_size += part_size(writer->part);
	part_free(TAKE(writer->part));
	if (!writer->options.max_parts)
		return NULL;
	vector_push(suffixes, TAKE(suffix));
	if (suffixes->count > writer->options.max_parts) {
		destination_remove(&writer->destination, suffixes->items[0]);
		free(suffixes->items[0]);
		memmove(suffixes->items, suffixes->items + 1, --suffixes->count * sizeof(char *));
	}
	return NULL;
}

static struct error *switch_part(struct writer *writer)
{
	writer->time_to_switch = NEVER;
	/* It stays full if this fails, so that no event comes to a finished part. */
	writer->is_full = true;
	TRY(part_finish(writer->part, false));
	TRY(set_part_aside(writer));
	TRY(begin_part(writer));
	writer->is_full = false;
	return NULL;
}

static struct error *check_size(struct writer *writer)
{
	TRY(part_flush(writer->part));
	if (part_size(writer->part) < writer->size_to_check)
		return NULL;
	writer->is_full =
		writer->options.max_size && writer_size(&writer->sink) >= writer->options.max_size;
	return writer->is_full ? NULL : switch_part(writer);
}

static struct error *on_begin(struct sink *sink, const struct recording *recording)
{
	struct writer *writer = writer_of(sink);

	writer->recording = recording;
	writer->is_full = true;
	TRY(begin_part(writer));
	writer->is_full = false;
	return NULL;
}

static struct error *on_event(struct sink *sink, const struct event *event)
{
	struct writer *writer = writer_of(sink);

	if (unlikely(!writer->is_full && event->time >= writer->time_to_switch &&
		     writer->time_to_switch != NEVER))
		TRY(switch_part(writer));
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
	u64 interval = writer->options.switching.interval;

	if (writer->is_full || time == NEVER)
		return NULL;
	if (time >= writer->time_to_switch)
		TRY(switch_part(writer));
	if (interval && time && writer->time_to_switch == NEVER)
		writer->time_to_switch = time + interval;
	if (time >= writer->round_time + ROUND_INTERVAL) {
		writer->round_time = time;
		part_end_round(writer->part);
	}
	if (clock_now() < writer->flushed_at + FLUSH_INTERVAL)
		return NULL;
	writer->flushed_at = clock_now();
	return part_flush(writer->part);
}

static struct error *on_trigger(struct sink *sink, u64 time)
{
	struct writer *writer = writer_of(sink);

	if (writer->options.switching.on_trigger)
		writer->time_to_switch = MIN(writer->time_to_switch, time);
	return NULL;
}

static bool on_is_full(struct sink *sink)
{
	return writer_of(sink)->is_full;
}

static struct error *on_end(struct sink *sink)
{
	struct writer *writer = writer_of(sink);
	u64 max_size = writer->options.max_size;

	if (!writer->part)
		return NULL;
	if (writer->is_full && max_size && writer_size(sink) >= max_size)
		log_warning(
			"the recording ends at its --max-size of %s; %s later events are not in it",
			show_size(max_size).text, show_count(writer->left_out).text);
	TRY(part_finish(writer->part, true));
	if (writer->is_switching)
		return set_part_aside(writer);
	free(writer->name);
	writer->name = destination_current_path(&writer->destination);
	return NULL;
}

static void on_free(struct sink *sink)
{
	struct writer *writer = writer_of(sink);

	part_free(writer->part);
	destination_deinit(&writer->destination);
	strings_deinit(&writer->suffixes);
	free(writer->name);
	free(writer);
}

static const struct sink_ops writer_ops = {
	.begin = on_begin,
	.event = on_event,
	.advance = on_advance,
	.trigger = on_trigger,
	.is_full = on_is_full,
	.end = on_end,
	.free = on_free,
};

struct error *writer_new(const struct writer_options *options, struct sink **writer)
{
	const struct switching *switching = &options->switching;
	bool is_switching = switching->size || switching->interval || switching->on_trigger;

	if (options->max_parts && !is_switching)
		return error_usage("--switch-max-files needs --switch-output");

	struct writer *fresh = NEW(struct writer, .sink = {&writer_ops}, .options = *options,
				   .is_switching = is_switching, .time_to_switch = NEVER);
	AUTO(sink_free) struct sink *sink = &fresh->sink;
	struct destination *destination = &fresh->destination;

	TRY(destination_init(destination, options->path ?: "perf.data"));
	if (isatty(destination->stream))
		return error_hint(error_new("a recording is not written to a terminal"),
				  "redirect it, or pipe it into 'weir script -i -'");
	if (is_switching && destination->stream >= 0)
		return error_usage("--switch-output needs a file, which %s is not",
				   destination->path);
	fresh->is_single_file = !is_switching && destination->stream < 0;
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

static struct writer *find_writer(struct sink *sink)
{
	while (sink && sink->ops != &writer_ops)
		sink = sink->next;
	return sink ? writer_of(sink) : NULL;
}

bool writer_can_rewrite(struct sink *sink)
{
	const struct writer *writer = find_writer(sink);

	return writer && writer->is_single_file && !writer->is_full;
}

static struct error *replay_part(const struct writer *writer, const struct part *part,
				 struct sink *sink)
{
	AUTO(reader_free) struct reader *reader = NULL;

	if (!part)
		return error_new("%s was not written", writer->name);
	lseek(part_descriptor(part), 0, SEEK_SET);
	TRY(reader_open_descriptor(part_descriptor(part), writer->name, &reader));
	return reader_replay(reader, sink);
}

struct error *writer_reread(struct sink *sink, struct sink *reader)
{
	return replay_part(find_writer(sink), find_writer(sink)->part, reader);
}

struct error *writer_rewrite(struct sink *sink, struct sink *stage)
{
	struct writer *writer = find_writer(sink);
	AUTO(part_free) struct part *old = TAKE(writer->part);

	writer->is_rewriting = true;
	writer->options.max_size = writer->round_time = 0;
	stage->next = &writer->sink;

	struct error *error =
		replay_part(writer, old, stage) ?: destination_replace(&writer->destination);

	if (error) {
		part_free(writer->part);
		writer->part = TAKE(old);
	}
	return error;
}
