#include "analysis/analysis.h"

#include "analysis/errands.h"
#include "analysis/retries.h"
#include "base/clock.h"

static struct analysis *analysis_of(struct sink *sink)
{
	return container_of(sink, struct analysis, sink);
}

static struct error *analysis_begin(struct sink *sink, const struct recording *recording)
{
	struct analysis *analysis = analysis_of(sink);

	analysis->recording = recording;
	analysis->symbolizer = symbolizer_new(recording, &analysis->options.symbols);
	window_streams_find(&analysis->streams, recording);
	analysis->sampler = analysis->streams.of[STREAM_SAMPLES][GROUP_SLOW];
	/* perf has an offcpu-time too, but of totals with no place in time. */
	if (!recording->version)
		analysis->streams.of[STREAM_BLOCKED][GROUP_SLOW] = NULL;
	analysis->options.needs_timeline |= !!analysis->streams.of[STREAM_WINDOW][GROUP_SLOW];
	vector_each(stream, &recording->streams)
		profile_init(vector_push(&analysis->profiles, {}), *stream);
	return NULL;
}

static u32 add_thread(struct analysis *analysis, u32 pid, u32 tid)
{
	return lexicon_add_thread(&analysis->lexicon, pid, tid,
				  symbolizer_comm(analysis->symbolizer, pid, tid));
}

static const char *add_label(struct lexicon *lexicon, const struct window *window)
{
	if (window->label_type == LABEL_STRING)
		return lexicon_add_text(lexicon, window->label);

	AUTO_FREE char *number = window->label_type == LABEL_SIGNED
					 ? xasprintf("%lld", (s64)window->label_number)
					 : xasprintf("%llu", window->label_number);

	return intern_text(&lexicon->texts, number);
}

static void add_window(struct analysis *analysis, struct track *track, const struct event *event,
		       enum window_group group)
{
	struct window window = window_decode(event);
	struct kept_window kept = {
		.range = {.start = window.start, .end = window.start + window.duration},
		.id = window.id,
		.key = window.key,
		.name = lexicon_add_text(&analysis->lexicon, window.name),
		.label = add_label(&analysis->lexicon, &window),
		.thread = track->thread,
		.track = track,
		.end_tid = window.end_tid,
		.group = group,
		.keying = window.keying,
		.ending = window.ending,
		.binding = window.binding,
		.function = lexicon_add_text(&analysis->lexicon, window.function),
	};

	if (window.binding == BOUND_TO_CONNECTION) {
		kept.queued = MIN(window.request.queued, window.duration);
		kept.after = window.request.after;
		kept.overtaken = window.request.overtaken;
		kept.turned = window.request.turned;
		kept.protocol = lexicon_add_text(&analysis->lexicon, window.request.protocol);
		kept.peer = lexicon_add_text(&analysis->lexicon, window.request.peer);
		kept.traceparent = lexicon_add_text(&analysis->lexicon, window.request.traceparent);
		kept.port = window.request.port;
	}
	vector_push(&track->windows, kept);
}

/* The track of a thread that may have no event of its own. */
static struct track *track_of(struct analysis *analysis, u32 pid, u32 tid)
{
	struct track *track = table_get(&analysis->timeline.by_tid, tid);

	if (!track) {
		track = timeline_track(&analysis->timeline, tid);
		track->thread = lexicon_add_thread(&analysis->lexicon, pid, tid, NULL);
	}
	return track;
}

/* A task out of scope has the name that a note has just given, if any. */
static struct holder with_name(struct track *track, struct holder holder)
{
	if (holder.kind == CAUSE_OUTSIDE && track->outsider.cgroup) {
		holder.thread = track->outsider.thread;
		holder.cgroup = track->outsider.cgroup;
	}
	track->outsider = (struct holder){};
	return holder;
}

static void add_wakeup(struct analysis *analysis, const struct event *event, u32 thread, u32 stack)
{
	struct wakeup wakeup = wakeup_decode(event);
	struct bytes name = {(const u8 *)wakeup.interrupt,
			     strnlen(wakeup.interrupt, sizeof(wakeup.interrupt))};
	struct track *sleeper = track_of(analysis, NO_TASK, wakeup.sleeper);

	sleeper->woken = event->time;
	sleeper->waker =
		with_name(sleeper, (struct holder){true, wakeup.by, thread, stack,
						   lexicon_add_text(&analysis->lexicon, name)});
}

static struct holder cpu_holder(struct analysis *analysis, const struct event *event)
{
	struct cause cause = cause_decode(event);

	return (struct holder){true, cause.kind, add_thread(analysis, cause.pid, cause.tid),
			       EMPTY_STACK, ""};
}

static void add_note(struct analysis *analysis, struct track *track, const struct event *event)
{
	struct note note = note_decode(event);
	struct kept_note kept = {event->time,
				 note.kind,
				 lexicon_add_text(&analysis->lexicon, note.name),
				 lexicon_add_text(&analysis->lexicon, note.place),
				 note.amount,
				 note.period};

	if (note.kind != NOTE_OUTSIDE) {
		timeline_add_note(&analysis->timeline, track, kept);
		return;
	}
	track->outsider.thread =
		lexicon_add_thread(&analysis->lexicon, note.amount, note.amount, kept.name);
	track->outsider.cgroup = kept.place;
}

static void add_socket_wait(struct analysis *analysis, struct track *track,
			    const struct event *event)
{
	struct socket_wait wait = socket_wait_decode(event);
	struct kept_socket_wait kept = {
		.range = {.start = wait.start, .end = wait.ready},
		.read = event->time,
		.after = wait.after,
		.kind = wait.kind,
		.holdup = wait.holdup,
		.track = track,
		.address = lexicon_add_text(&analysis->lexicon, wait.address),
		.peer_comm = lexicon_add_text(&analysis->lexicon, wait.peer_comm),
		.label = lexicon_add_text(&analysis->lexicon, wait.label),
		.port = wait.port,
		.peer_pid = wait.peer_pid,
		.peer_tid = wait.peer_tid,
	};

	vector_push(&track->sockets, kept);
}

static void add_to_timeline(struct analysis *analysis, const struct event *event, u32 thread,
			    u32 stack)
{
	enum window_group group = GROUP_SLOW;
	enum window_stream kind =
		window_streams_identify(&analysis->streams, event->stream, &group);
	struct track *track = timeline_track(&analysis->timeline, event->tid);
	struct index_range interval = {.start = interval_start(event), .end = event->time};
	bool is_tick = analysis->options.ticks ? event->stream == analysis->options.ticks
					       : kind == STREAM_SAMPLES;

	track->thread = thread;
	if (is_tick)
		vector_push(&track->ticks, {event->time, event->sample.period ?: 1, thread, stack});

	if (kind == STREAM_WINDOW) {
		add_window(analysis, track, event, group);
	} else if (kind == STREAM_WAKEUP) {
		add_wakeup(analysis, event, thread, stack);
	} else if (kind == STREAM_BLOCKED) {
		track_add_wait(track,
			       (struct wait){interval, STATE_BLOCKED, stack,
					     track->woken == event->time ? track->waker
									 : (struct holder){}});
	} else if (kind == STREAM_RUNNABLE) {
		track_add_wait(track, (struct wait){interval, STATE_RUNNABLE, stack,
						    with_name(track, cpu_holder(analysis, event))});
	} else if (kind == STREAM_NOTE) {
		add_note(analysis, track, event);
	} else if (kind == STREAM_SOCKET) {
		add_socket_wait(analysis, track, event);
	} else if (kind == STREAM_SHARED) {
		vector_push(&track->shared, interval);
	} else if (!is_tick && !analysis->options.ticks && event->stream->format) {
		timeline_add_mark(&analysis->timeline, track, event);
	}
}

static void add_sample(struct analysis *analysis, const struct event *event)
{
	u32 thread = add_thread(analysis, event->pid, event->tid);
	u32 stack = lexicon_add_stack(&analysis->lexicon,
				      symbolizer_stack(analysis->symbolizer, event));

	profile_add(&analysis->profiles.items[event->stream->index], thread, stack, &event->sample);
	if (analysis->options.needs_timeline)
		add_to_timeline(analysis, event, thread, stack);

	analysis->range.start = analysis->range.start ?: event->time;
	analysis->range.end = MAX(analysis->range.end, event->time);
	analysis->samples++;
}

static void note_birth(struct analysis *analysis, const struct event *event)
{
	struct track *track = timeline_track(&analysis->timeline, event->tid);

	track->thread = add_thread(analysis, event->pid, event->tid);
	track->born = event->time;
	track->parent = event->parent.tid;
}

static void note_death(struct analysis *analysis, const struct event *event)
{
	const struct track *child = timeline_find(&analysis->timeline, event->pid);
	struct track *parent = child ? table_get(&analysis->timeline.by_tid, child->parent) : NULL;

	if (parent && child->born && event->tid == event->pid)
		vector_push(&parent->children, {.start = child->born, .end = event->time});
}

static struct error *analysis_event(struct sink *sink, const struct event *event)
{
	struct analysis *analysis = analysis_of(sink);

	if (event->kind == EVENT_SAMPLE) {
		add_sample(analysis, event);
	} else if (event->kind == EVENT_FORK && event->time &&
		   analysis->streams.of[STREAM_WINDOW][GROUP_SLOW]) {
		note_birth(analysis, event);
	} else if (event->kind == EVENT_EXIT) {
		note_death(analysis, event);
	} else if (event->kind == EVENT_LOST) {
		analysis->lost += event->lost;
		if (event->stream)
			analysis->profiles.items[event->stream->index].lost += event->lost;
	}
	return NULL;
}

/* The first format does not say what a window is bound to, so its name has to. */
static void bind_goroutines_by_name(struct analysis *analysis)
{
	if (!lexicon_has_function(&analysis->lexicon, "runtime.goexit") &&
	    !lexicon_has_function(&analysis->lexicon, "runtime.mcall"))
		return;
	vector_each(track, &analysis->timeline.tracks) {
		vector_each(window, &(*track)->windows) {
			const char *colon = strrchr(window->name, ':');

			if (window->keying == KEYED_BY_VALUE && colon && strchr(colon, '.')) {
				window->binding = BOUND_TO_GOROUTINE;
				window->function = colon + 1;
			}
		}
	}
}

static struct error *analysis_end(struct sink *sink)
{
	struct analysis *analysis = analysis_of(sink);

	vector_each(profile, &analysis->profiles)
		profile_finish(profile);
	if (analysis->recording->version == 1)
		bind_goroutines_by_name(analysis);
	if (analysis->timeline.tracks.count)
		analysis->readings = signs_read(&analysis->lexicon);
	timeline_finish(&analysis->timeline);
	retries_join(analysis);
	errands_index(analysis);
	return NULL;
}

static void analysis_free(struct sink *sink)
{
	struct analysis *analysis = analysis_of(sink);

	vector_each(profile, &analysis->profiles)
		profile_deinit(profile);
	vector_deinit(&analysis->profiles);
	timeline_deinit(&analysis->timeline);
	free(analysis->readings);
	lexicon_deinit(&analysis->lexicon);
	symbolizer_free(analysis->symbolizer);
	free(analysis);
}

struct analysis *analysis_new(const struct analysis_options *options)
{
	static const struct sink_ops ops = {
		.begin = analysis_begin,
		.event = analysis_event,
		.end = analysis_end,
		.free = analysis_free,
	};
	struct analysis *analysis = NEW(struct analysis, .sink = {&ops}, .options = *options);

	lexicon_init(&analysis->lexicon);
	return analysis;
}

bool analysis_has_waits(const struct analysis *analysis)
{
	return analysis->streams.of[STREAM_BLOCKED][GROUP_SLOW];
}

u64 tick_time(const struct analysis *analysis, const struct tick *tick)
{
	const struct stream *sampler = analysis->sampler;

	if (stream_counts_time(sampler))
		return tick->period;
	return sampler->frequency ? SECOND / sampler->frequency : 0;
}

u64 ticks_time(const struct analysis *analysis, const struct track *track, struct index_range range)
{
	size_t count = range_length(range) ? track_count(&track->ticks, range) : 0;

	if (count && stream_counts_time(analysis->sampler))
		return track_tick_periods(track, range);
	return count ? count * tick_time(analysis, track->ticks.items) : 0;
}
