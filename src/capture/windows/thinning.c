/*
 * Whatever might be wanted is written at once, so that a kill loses none of it. At a clean end one
 * pass over the file collects its windows and waits, and a second copies what the verdicts keep.
 */
#include "base/log.h"
#include "capture/windows/run.h"
#include "perfdata/writer.h"
#include "retain/selection.h"

struct thinning {
	struct sink survey;
	struct sink filter;
	struct windows *windows;
	struct selection *selection;
	struct window_streams streams;
	VECTOR(struct candidate) candidates; /* in the file's order */

	size_t next_candidate;
	u64 last_id[GROUP_COUNT];
	const struct recording *read;
	struct recording written;
	VECTOR(const struct stream *) live_streams; /* by the index of the file's */
	u64 *delivered;				    /* by the index of the live ones */
	struct buffer raw;
};

static void thinning_deinit(struct thinning *thinning)
{
	selection_free(thinning->selection);
	vector_deinit(&thinning->candidates);
	vector_deinit(&thinning->live_streams);
	free(thinning->delivered);
	buffer_deinit(&thinning->raw);
}

static void bind_streams(struct thinning *thinning, const struct recording *recording)
{
	selection_bind(thinning->selection, recording);
	window_streams_find(&thinning->streams, recording);
}

static bool is_window(const struct thinning *thinning, const struct event *event)
{
	const struct stream *const *twins = thinning->streams.of[STREAM_WINDOW];

	return event->kind == EVENT_SAMPLE &&
	       (event->stream == twins[GROUP_SLOW] || event->stream == twins[GROUP_BASELINE]);
}

static struct error *survey_begin(struct sink *sink, const struct recording *recording)
{
	bind_streams(container_of(sink, struct thinning, survey), recording);
	return NULL;
}

static struct error *survey_event(struct sink *sink, const struct event *event)
{
	struct thinning *thinning = container_of(sink, struct thinning, survey);

	if (!is_window(thinning, event)) {
		selection_learn(thinning->selection, event);
		return NULL;
	}

	struct window window = window_decode(event);

	vector_each(watched, &thinning->windows->sets) {
		const char *name = (*watched)->durations->name;

		if (strlen(name) == window.name.size &&
		    !memcmp(name, window.name.data, window.name.size)) {
			vector_push(&thinning->candidates,
				    {window.start, window.duration, event->tid,
				     (*watched)->set.index, window.ending});
			return NULL;
		}
	}
	return error_new("it holds a window that was not recorded");
}

static void pass_verdicts(struct thinning *thinning)
{
	struct windows *windows = thinning->windows;

	vector_each(each, &windows->sets) {
		struct watched_set *watched = *each;

		watched->threshold = judge_verdict(&watched->judge, &watched->durations->counts,
						   thinning->candidates.items,
						   thinning->candidates.count, watched->set.index);
		window_set_total(windows->tracer->recording, watched->durations->name,
				 WINDOW_THRESHOLD, watched->threshold);
	}
	vector_each(candidate, &thinning->candidates) {
		struct window window = {.start = candidate->start,
					.duration = candidate->duration,
					.keying = windows->sets.items[candidate->set]->keying};

		if (candidate->group != GROUP_COUNT)
			selection_keep(thinning->selection, &window, candidate->tid,
				       candidate->group);
		/* The slow ones are numbered from 1, and the baseline goes on from there. */
		thinning->last_id[GROUP_BASELINE] += candidate->group == GROUP_SLOW;
	}
}

/* The new file gets the old one's recording, but with the totals that the verdicts have changed. */
static void update_recording(struct thinning *thinning)
{
	thinning->written = *thinning->read;
	thinning->written.totals = thinning->windows->tracer->recording->totals;
}

static struct error *filter_begin(struct sink *sink, const struct recording *recording)
{
	struct thinning *thinning = container_of(sink, struct thinning, filter);
	const struct recording *live = thinning->windows->tracer->recording;

	bind_streams(thinning, recording);
	vector_each(stream, &recording->streams)
		vector_push(&thinning->live_streams, recording_find_stream(live, (*stream)->name));
	thinning->delivered = xcalloc(live->streams.count, sizeof(u64));
	thinning->read = recording;
	update_recording(thinning);
	return sink_begin(sink->next, &thinning->written);
}

static bool sift_window(struct thinning *thinning, struct event *event)
{
	if (thinning->next_candidate == thinning->candidates.count)
		return false;

	enum window_group group = thinning->candidates.items[thinning->next_candidate++].group;
	struct window window = window_decode(event);

	if (group == GROUP_COUNT)
		return false;
	window.id = ++thinning->last_id[group];
	event->stream = thinning->streams.of[STREAM_WINDOW][group];
	event->sample.raw = window_encode(&window, &thinning->raw);
	return true;
}

/* The file does not say which streams are ungated. */
static bool sift_sample(struct thinning *thinning, struct event *event)
{
	const struct stream *live = thinning->live_streams.items[event->stream->index];

	return (live && live->is_ungated) ||
	       selection_filter(thinning->selection, event) != GROUP_COUNT;
}

static struct error *filter_event(struct sink *sink, const struct event *event)
{
	struct thinning *thinning = container_of(sink, struct thinning, filter);
	struct event kept = *event;

	if (event->kind != EVENT_SAMPLE)
		return sink_event(sink->next, event);
	if (!(is_window(thinning, event) ? sift_window(thinning, &kept)
					 : sift_sample(thinning, &kept)))
		return NULL;

	const struct stream *live = thinning->live_streams.items[kept.stream->index];

	if (live)
		thinning->delivered[live->index]++;
	return sink_event(sink->next, &kept);
}

static struct error *filter_end(struct sink *sink)
{
	update_recording(container_of(sink, struct thinning, filter));
	return sink_end(sink->next);
}

static void correct_counts(const struct thinning *thinning)
{
	struct windows *windows = thinning->windows;

	vector_each(watched, &windows->sets)
		memset((*watched)->kept, 0, sizeof((*watched)->kept));
	vector_each(candidate, &thinning->candidates)
		if (candidate->group != GROUP_COUNT)
			windows->sets.items[candidate->set]->kept[candidate->group]++;
	vector_each(stream, &windows->tracer->recording->streams)
		windows->tracer->outcome.streams[(*stream)->index].delivered =
			thinning->delivered[(*stream)->index];
	windows->was_thinned = true;
}

static struct error *thin(struct thinning *thinning, struct sink *sink)
{
	log_status("thinning the recording");
	TRY(writer_reread(sink, &thinning->survey));
	pass_verdicts(thinning);
	TRY(writer_rewrite(sink, &thinning->filter));
	correct_counts(thinning);
	return NULL;
}

struct error *windows_thin(struct windows *windows, struct sink *sink)
{
	static const struct sink_ops survey_ops = {.begin = survey_begin, .event = survey_event};
	static const struct sink_ops filter_ops = {
		.begin = filter_begin, .event = filter_event, .end = filter_end};
	SCOPED(thinning_deinit)
	struct thinning thinning = {
		.survey.ops = &survey_ops,
		.filter.ops = &filter_ops,
		.windows = windows,
		.selection = selection_new(&windows->plan->rules),
	};

	return error_hint(error_prefix(thin(&thinning, sink), "cannot thin the recording"),
			  "it is whole, but holds more windows than were asked for");
}
