#include "perfdata/series.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "event/epoch.h"
#include "event/window.h"
#include "symbols/tasks.h"

/* The wall clock may be adjusted between two runs, but by less than it takes to boot. */
#define CLOCK_SLACK (5 * SECOND)

typedef VECTOR(struct event *) event_copies;

struct series_member {
	struct sink catcher; /* of its reader's events */
	struct series *series;
	size_t index;
	struct reader *reader;
	struct window_streams streams;
	event_copies inventory; /* what was there before it, which waits for its first event */
	struct buffer next;	/* a copy of the event that it has next */
	bool has_next;
	struct buffer raw;
	size_t standing_frames; /* how many have been shared */
};

static void copies_deinit(event_copies *copies)
{
	vector_each(copy, copies)
		free(*copy);
	vector_deinit(copies);
}

static void add_copy(event_copies *copies, const struct event *event)
{
	vector_push(copies, event_copy(event, xmalloc(event_copy_size(event))));
}

void series_deinit(struct series *series)
{
	vector_each(each, &series->members) {
		reader_free((*each)->reader);
		copies_deinit(&(*each)->inventory);
		buffer_deinit(&(*each)->next);
		buffer_deinit(&(*each)->raw);
		free(*each);
	}
	vector_deinit(&series->members);
}

struct recording *series_recording(const struct series *series)
{
	return reader_recording(series->members.items[0]->reader);
}

static void share_typed_frames(const struct series_member *member, struct frames frames)
{
	const struct typed_frames *own = reader_recording(member->reader)->typed_frames;

	for (size_t i = 0; i < frames.count; i++) {
		u64 word = frames.addresses[i];
		const struct typed_frame *frame =
			word_is_typed(word) ? typed_frame_find(own, word) : NULL;

		if (frame)
			typed_frame_define(series_recording(member->series)->typed_frames, word,
					   frame);
	}
}

static void share_standing_frames(struct series_member *member)
{
	const struct typed_frames *own = reader_recording(member->reader)->typed_frames;
	size_t shared = member->standing_frames;

	member->standing_frames = own->standing.count;
	if (shared < own->standing.count)
		share_typed_frames(member, (struct frames){own->standing.items + shared,
							   own->standing.count - shared});
}

static bool is_window(const struct series_member *member, const struct event *event)
{
	enum window_group group;

	return event->kind == EVENT_SAMPLE &&
	       window_streams_identify(&member->streams, event->stream, &group) == STREAM_WINDOW;
}

/* Makes the event one of the whole series. */
static struct error *catch_event(struct sink *sink, const struct event *caught)
{
	struct series_member *member = container_of(sink, struct series_member, catcher);
	struct event event = *caught;

	if (event.stream)
		event.stream = series_recording(member->series)->streams.items[event.stream->index];
	if (event.kind == EVENT_SAMPLE) {
		share_standing_frames(member);
		share_typed_frames(member, event.sample.user_frames);
	}
	if (is_window(member, &event)) {
		struct window window = window_decode(&event);

		window.id += member->index * SERIES_ID_STEP;
		event.sample.raw = window_encode(&window, &member->raw);
	}
	member->has_next = event.time;
	if (member->has_next)
		event_copy(&event, buffer_room(&member->next, event_copy_size(&event)));
	else
		add_copy(&member->inventory, &event);
	return NULL;
}

static bool have_same_streams(const struct recording *one, const struct recording *other)
{
	bool are_same = one->streams.count == other->streams.count;

	for (size_t i = 0; are_same && i < one->streams.count; i++) {
		const struct stream *a = one->streams.items[i], *b = other->streams.items[i];

		are_same = text_is(a->name, b->name) && a->frequency == b->frequency &&
			   (a->format ? a->format->size : 0) == (b->format ? b->format->size : 0);
	}
	return are_same;
}

/* NULL if they can be read together. */
static const char *obstacle(const struct recording *one, const struct recording *other)
{
	u64 earlier = MIN(one->wall_clock_offset, other->wall_clock_offset);
	u64 later = MAX(one->wall_clock_offset, other->wall_clock_offset);

	if (!one->version || !other->version)
		return "one of them was not written by weir";
	if (later - earlier > CLOCK_SLACK || !text_is(one->host.name ?: "", other->host.name ?: ""))
		return "they are from two machines, or from two boots of one";
	return have_same_streams(one, other) ? NULL : "they were recorded with different options";
}

struct error *series_add(struct series *series, struct reader *reader)
{
	static const struct sink_ops ops = {.event = catch_event};
	struct series_member *member =
		*vector_push(&series->members, NEW(struct series_member, {&ops}, series,
						   series->members.count, reader));
	const char *reason =
		member->index ? obstacle(series_recording(series), reader_recording(reader)) : NULL;

	window_streams_find(&member->streams, series_recording(series));
	return reason ? error_new("cannot read %s together with %s: %s", reader_name(reader),
				  reader_name(series->members.items[0]->reader), reason)
		      : NULL;
}

static struct error *read_next(struct series_member *member)
{
	member->has_next = false;
	for (bool is_done = false; !is_done && !member->has_next;)
		TRY(reader_step(member->reader, &member->catcher, &is_done));
	return NULL;
}

static struct event *next_of(const struct series_member *member)
{
	return (struct event *)member->next.data;
}

static void share_files(struct recording *whole, const struct recording *part)
{
	vector_each(file, &part->files) {
		bool is_known = false;

		vector_each(known, &whole->files)
			is_known |= text_is(known->path, file->path);
		if (!is_known)
			vector_push(&whole->files,
				    {xstrdup(file->path), file->build_id, file->in_kernel});
	}
}

static struct error *send(struct series_member *member, const struct event *event,
			  struct sink *sink)
{
	member->series->current = member->index;
	vector_each(copy, &member->inventory)
		TRY(sink_event(sink, *copy));
	copies_deinit(&member->inventory);
	return sink_event(sink, event);
}

/*
 * Whether OTHER is EVENT as another part has it. Each part has cut an interval to what it needs,
 * and put it in the stream of its own windows' group, so EVENT is made to serve both.
 */
static bool absorb(const struct window_streams *streams, struct event *event,
		   const struct event *other)
{
	if (event->time != other->time || event->kind != other->kind || event->tid != other->tid)
		return false;
	if (event->kind != EVENT_SAMPLE)
		return event->kind != EVENT_MMAP || event->mapping.start == other->mapping.start;

	enum window_group group, other_group;
	enum window_stream which = window_streams_identify(streams, event->stream, &group);

	if (which != window_streams_identify(streams, other->stream, &other_group) ||
	    (which == STREAM_OTHER && event->stream != other->stream))
		return false;
	if (which != STREAM_OTHER && other_group < group)
		event->stream = other->stream;
	event->sample.period = MAX(event->sample.period, other->sample.period);
	return true;
}

/* The part whose event comes next, or NULL; and in *RIVAL when the first of the others' does. */
static struct series_member *find_earliest(const struct series *series, u64 *rival)
{
	struct series_member *earliest = NULL;

	*rival = ~0ULL;
	vector_each(each, &series->members) {
		struct series_member *later = *each;

		if (!later->has_next)
			continue;
		if (!earliest || next_of(later)->time < next_of(earliest)->time) {
			later = earliest;
			earliest = *each;
		}
		if (later)
			*rival = MIN(*rival, next_of(later)->time);
	}
	return earliest;
}

static struct error *drop_twins(struct series_member *member)
{
	vector_each(other, &member->series->members)
		if (*other != member && (*other)->has_next &&
		    absorb(&member->streams, next_of(member), next_of(*other)))
			TRY(read_next(*other));
	return NULL;
}

static struct error *merge(struct series *series, struct sink *sink)
{
	u64 rival;

	for (struct series_member *member; (member = find_earliest(series, &rival));) {
		do {
			if (next_of(member)->time >= rival)
				TRY(drop_twins(member));
			TRY(sink_advance(sink, next_of(member)->time));
			TRY(send(member, next_of(member), sink));
			TRY(read_next(member));
		} while (member->has_next && next_of(member)->time < rival);
	}
	return NULL;
}

static void add_up_results(struct series *series)
{
	struct recording *whole = series_recording(series);

	vector_each(member, &series->members) {
		const struct recording *part = reader_recording((*member)->reader);

		vector_push(&whole->parts, results_between(NULL, part));
		if (part != whole)
			results_add(whole, part);
		whole->cut_short |= part->cut_short;
	}
}

struct error *series_replay(struct series *series, struct sink *sink)
{
	struct recording *whole = series_recording(series);
	struct sink *tasks = &whole->tasks->stage;

	if (series->members.count == 1)
		return reader_replay(series->members.items[0]->reader, sink);
	vector_each(member, &series->members) {
		TRY(read_next(*member));
		share_files(whole, reader_recording((*member)->reader));
	}
	tasks->next = sink;
	TRY(sink_begin(tasks, whole));

	struct error *error = merge(series, tasks);

	log_status_clear();
	add_up_results(series);
	return error_first(error, sink_end(tasks));
}
