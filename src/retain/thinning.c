/* One pass over the file collects its windows and waits, and a second copies what is kept. */
#include "retain/thinning.h"

#include "perfdata/series.h"
#include "retain/selection.h"

struct pass {
	struct sink survey;
	struct sink filter;
	const struct epoch *epoch;
	const struct thinning *thinning;
	const struct unthinned *files; /* those that are read, of which the last is the epoch's */
	size_t file_count;
	struct series series;

	struct selection *selection;
	struct window_streams streams;
	VECTOR(struct candidate) candidates; /* in the file's order */
	bool has_verdicts;
	u64 earliest; /* of the events that are kept */

	size_t next_candidate;
	u64 last_id[GROUP_COUNT];
	VECTOR(const struct stream *) run_streams; /* by the index of the file's */
	struct thinning_tally tally;
	struct buffer raw;
};

void judged_set_free(struct judged_set *set)
{
	judge_deinit(&set->judge);
	free(set);
}

void thinning_free(struct thinning *thinning)
{
	if (!thinning)
		return;
	vector_each(set, &thinning->sets)
		judged_set_free(*set);
	vector_deinit(&thinning->sets);
	free(thinning);
}

u64 thinning_reach(const struct thinning *thinning)
{
	const struct window_plan *plan = thinning->plan;

	return MAX(plan->limit + plan->rules.window.before, plan->rules.trigger.before);
}

static void pass_deinit(struct pass *pass)
{
	series_deinit(&pass->series);
	selection_free(pass->selection);
	vector_deinit(&pass->candidates);
	vector_deinit(&pass->run_streams);
	free(pass->tally.events);
	buffer_deinit(&pass->raw);
}

static struct error *replay(struct pass *pass, struct sink *sink)
{
	series_deinit(&pass->series);
	pass->series.current = 0;
	for (size_t i = 0; i < pass->file_count; i++) {
		struct reader *reader;

		TRY(stored_part_open(pass->files[i].part, &reader));
		TRY(series_add(&pass->series, reader));
	}

	const struct recording *recording = series_recording(&pass->series);

	selection_bind(pass->selection, recording);
	window_streams_find(&pass->streams, recording);
	pass->run_streams.count = 0;
	vector_each(stream, &recording->streams)
		vector_push(&pass->run_streams,
			    recording_find_stream(pass->thinning->run, (*stream)->name));
	return series_replay(&pass->series, sink);
}

static bool is_in_earlier_file(const struct pass *pass)
{
	return pass->series.current + 1 < pass->file_count;
}

static enum window_stream kind_of(const struct pass *pass, const struct event *event,
				  enum window_group *group)
{
	return event->kind == EVENT_SAMPLE
		       ? window_streams_identify(&pass->streams, event->stream, group)
		       : STREAM_OTHER;
}

static void reach_back(struct pass *pass, u64 time, u64 margin)
{
	pass->earliest = MIN(pass->earliest, time - MIN(margin, time));
}

static struct error *add_candidate(struct pass *pass, const struct event *event,
				   enum window_group group)
{
	struct window window = window_decode(event);

	for (size_t set = 0; set < pass->thinning->sets.count; set++) {
		const char *name = pass->thinning->sets.items[set]->name;

		if (strlen(name) == window.name.size &&
		    !memcmp(name, window.name.data, window.name.size)) {
			vector_push(&pass->candidates,
				    {window.start, window.duration, event->tid, set, window.ending,
				     .binding = window.binding, .end_tid = window.end_tid});
			pass->tally.sets[set].kept[group]--;
			return NULL;
		}
	}
	return error_new("it holds a window that was not recorded");
}

static struct error *survey_event(struct sink *sink, const struct event *event)
{
	struct pass *pass = container_of(sink, struct pass, survey);
	enum window_group group;
	enum window_stream kind = kind_of(pass, event, &group);

	if (kind == STREAM_WINDOW)
		return pass->has_verdicts ? NULL : add_candidate(pass, event, group);
	if (kind == STREAM_TRIGGER && is_in_earlier_file(pass))
		return NULL;
	if (kind == STREAM_TRIGGER)
		reach_back(pass, event->time, pass->thinning->plan->rules.trigger.before);
	selection_learn(pass->selection, event);
	return NULL;
}

static struct error *survey(struct pass *pass)
{
	selection_free(pass->selection);
	pass->selection = selection_new(&pass->thinning->plan->rules);
	return replay(pass, &pass->survey);
}

static void note_sample(struct pass *pass, u16 index)
{
	const struct judged_set *set = pass->thinning->sets.items[index];
	u64 sample = set->judge.slowness.sample, slow = pass->tally.sets[index].slow, kept = 0;

	vector_each(candidate, &pass->candidates)
		kept += candidate->set == index && candidate->group == GROUP_SLOW;
	if (sample && slow > MAX(sample, kept))
		window_set_total(pass->epoch->results, set->name, WINDOW_LEFT_OUT, slow - kept);
}

static void pass_verdicts(struct pass *pass)
{
	const struct thinning *thinning = pass->thinning;

	for (size_t index = 0; index < thinning->sets.count; index++) {
		const struct judged_set *set = thinning->sets.items[index];
		struct set_tally *tally = &pass->tally.sets[index];

		tally->threshold =
			judge_verdict(&set->judge, &set->durations, pass->candidates.items,
				      pass->candidates.count, index);
		tally->slow = histogram_count_from(&set->durations, tally->threshold);
		window_set_total(pass->epoch->results, set->name, WINDOW_THRESHOLD,
				 tally->threshold);
		note_sample(pass, index);
	}
	vector_each(candidate, &pass->candidates) {
		if (candidate->group == GROUP_COUNT)
			continue;
		pass->tally.sets[candidate->set].kept[candidate->group]++;
		reach_back(pass, candidate->start, thinning->plan->rules.window.before);
		/* The slow ones are numbered from 1, and the baseline goes on from there. */
		pass->last_id[GROUP_BASELINE] += candidate->group == GROUP_SLOW;
	}
	pass->has_verdicts = true;
}

static void keep_windows(struct pass *pass)
{
	vector_each(candidate, &pass->candidates) {
		struct window window = {.start = candidate->start,
					.duration = candidate->duration,
					.keying =
						pass->thinning->sets.items[candidate->set]->keying,
					.ending = candidate->ending,
					.end_tid = candidate->end_tid,
					.binding = candidate->binding};

		if (candidate->group != GROUP_COUNT)
			selection_keep(pass->selection, &window, candidate->tid, candidate->group);
	}
}

static bool sift_window(struct pass *pass, struct event *event)
{
	if (pass->next_candidate == pass->candidates.count)
		return false;

	enum window_group group = pass->candidates.items[pass->next_candidate++].group;
	struct window window = window_decode(event);

	if (group == GROUP_COUNT)
		return false;
	window.id = ++pass->last_id[group];
	event->stream = pass->streams.of[STREAM_WINDOW][group];
	event->sample.raw = window_encode(&window, &pass->raw);
	return true;
}

/* What an earlier epoch kept for its own sake may run on into this one. */
static bool is_in_earlier_margin(const struct pass *pass, u64 time)
{
	const struct keep_rules *rules = &pass->thinning->plan->rules;
	u64 margin = MAX(rules->window.after, rules->trigger.after);

	return pass->epoch->number > 1 && margin && time <= pass->epoch->start + margin;
}

static bool sift_sample(struct pass *pass, struct event *event)
{
	const struct stream *stream = pass->run_streams.items[event->stream->index];
	enum window_group group;
	enum window_stream kind = kind_of(pass, event, &group);

	if (is_in_earlier_file(pass))
		return kind != STREAM_WINDOW && kind != STREAM_TRIGGER && event->tid != NO_TASK &&
		       event->time >= pass->earliest &&
		       selection_filter(pass->selection, event) != GROUP_COUNT;
	if (kind == STREAM_WINDOW)
		return sift_window(pass, event);
	return !pass->thinning->plan->retains || (stream && stream->is_ungated) ||
	       is_in_earlier_margin(pass, event->time) ||
	       selection_filter(pass->selection, event) != GROUP_COUNT;
}

static void count_event(struct pass *pass, const struct event *event, int change)
{
	const struct stream *stream = pass->run_streams.items[event->stream->index];

	if (stream)
		pass->tally.events[stream->index] += change;
}

static struct error *filter_event(struct sink *sink, const struct event *event)
{
	struct pass *pass = container_of(sink, struct pass, filter);
	struct event kept = *event;

	/* The first file's inventory and the changes since make the later inventories needless. */
	if (!event->time && pass->series.current)
		return NULL;
	if (event->kind == EVENT_LOST && is_in_earlier_file(pass))
		return NULL;
	if (event->kind != EVENT_SAMPLE)
		return sink_event(sink->next, event);
	if (!is_in_earlier_file(pass))
		count_event(pass, event, -1);
	if (!sift_sample(pass, &kept))
		return NULL;
	count_event(pass, &kept, 1);
	return sink_event(sink->next, &kept);
}

static void add_to_tally(const struct pass *pass)
{
	const struct thinning *thinning = pass->thinning;
	struct thinning_tally *tally = thinning->tally;

	for (size_t stream = 0; stream < thinning->run->streams.count; stream++)
		tally->events[stream] += pass->tally.events[stream];
	for (size_t set = 0; set < thinning->sets.count; set++) {
		const struct set_tally *own = &pass->tally.sets[set];

		for (enum window_group group = 0; group < GROUP_COUNT; group++)
			tally->sets[set].kept[group] += own->kept[group];
		tally->sets[set].slow += own->slow;
		tally->sets[set].threshold = own->threshold;
	}
	tally->parts++;
}

static struct error *thin(struct pass *pass, const struct unthinned *first,
			  struct stored_part **thinned)
{
	AUTO(sink_free)
	struct sink *rewriter = rewriter_new(pass->files->part, pass->epoch->results);

	TRY(survey(pass));
	pass_verdicts(pass);
	for (; pass->files > first && pass->files[-1].end >= pass->earliest; pass->files--)
		pass->file_count++;
	if (pass->file_count > 1)
		TRY(survey(pass));
	else if (!pass->thinning->plan->retains)
		return NULL;
	keep_windows(pass);
	pass->filter.next = rewriter;
	TRY(replay(pass, &pass->filter));
	/* --switch-max-files does not wait for a part to be thinned. */
	TRY(rewriter_commit(rewriter, recording_total(pass->epoch->results, EPOCH_NUMBER),
			    thinned));
	add_to_tally(pass);
	return NULL;
}

struct error *thinning_run(const struct epoch *epoch, const struct unthinned *files, size_t count,
			   struct stored_part **thinned)
{
	static const struct sink_ops survey_ops = {.event = survey_event};
	static const struct sink_ops filter_ops = {.event = filter_event};
	SCOPED(pass_deinit)
	struct pass pass = {
		.survey.ops = &survey_ops,
		.filter.ops = &filter_ops,
		.epoch = epoch,
		.thinning = epoch->thinning,
		.files = &files[count - 1],
		.file_count = 1,
		.earliest = ~0ULL,
		.tally.events = xcalloc(epoch->thinning->run->streams.count, sizeof(s64)),
	};

	return error_hint(error_prefix(thin(&pass, files, thinned), "cannot thin the recording"),
			  "it is whole, but holds more windows than were asked for");
}
