/* Retention and the judge, each against a model that has the whole run before it. */
#include "unit.h"

#include "abi/window.h"
#include "base/clock.h"
#include "retain/judge.h"
#include "retain/retainer.h"

#define THREADS 4
#define STEPS 3000
#define STEP (5 * MILLISECOND)

/* One event of a run. Its index is its address, by which the sink knows it again. */
struct happening {
	enum window_stream which; /* STREAM_OTHER is a tracepoint's hit */
	enum window_group group;  /* of a window */
	u64 since, time;
	u32 tid;
	u32 cause; /* of a runnable interval */

	int deliveries;
	enum window_group delivered_as;
};

struct run {
	struct sink sink;
	struct window_plan plan;
	struct recording *recording;
	struct window_streams streams;
	const struct stream *tracepoint;
	VECTOR(struct happening) happenings;
	u64 latest_delivery;
};

static struct error *note_event(struct sink *sink, const struct event *event)
{
	struct run *run = container_of(sink, struct run, sink);
	struct happening *happening = &run->happenings.items[event->sample.ip];

	assert_true(event->time >= run->latest_delivery);
	run->latest_delivery = event->time;
	happening->deliveries++;
	window_streams_identify(&run->streams, event->stream, &happening->delivered_as);
	return NULL;
}

static struct error *note_advance(struct sink *sink, u64 time)
{
	struct run *run = container_of(sink, struct run, sink);

	run->latest_delivery = MAX(run->latest_delivery, time);
	return NULL;
}

static void declare_streams(struct run *run)
{
	run->recording = recording_new();
	recording_add_stream(run->recording, "cycles", NULL);
	run->tracepoint = recording_add_stream(run->recording, "some:event", format_new());
	for (enum window_stream which = 0; which < STREAM_OTHER; which++)
		for (enum window_group group = 0; group < GROUP_COUNT; group++)
			if (window_stream_name(which, group))
				window_stream_declare(run->recording, which, group, LABEL_STRING);
	window_streams_find(&run->streams, run->recording);
}

/* Times come in steps, so that many events lie exactly on the edge of a window or a margin. */
static void invent(struct run *run, u64 *seed)
{
	u64 busy_until[THREADS + 1] = {}, time = 10 * SECOND;

	for (int step = 0; step < STEPS; step++) {
		u64 dice = next_random(seed) % 1000, length = next_random(seed) % 30 * STEP;
		u32 tid = 1 + next_random(seed) % THREADS;
		struct happening next = {dice % 2 ? STREAM_SAMPLES : STREAM_OTHER, .tid = tid};

		next.since = next.time = time += next_random(seed) % 2 * STEP;
		if (dice < 2 && run->plan.has_triggers) {
			next.which = STREAM_TRIGGER;
		} else if (dice < 20 && busy_until[tid] < time) {
			next.which = STREAM_WINDOW;
			next.group = dice % GROUP_COUNT;
			next.since = time - length;
			busy_until[tid] = time;
		} else if (dice < 200 && busy_until[tid] < time) {
			next.which = STREAM_RUNNABLE;
			next.since = MAX(time - STEP - length / STEP / 4 * STEP, busy_until[tid]);
			next.cause = 1 + next_random(seed) % THREADS;
			busy_until[tid] = time;
		}
		vector_push(&run->happenings, next);
	}
}

static struct event event_of(const struct run *run, const struct happening *happening,
			     struct buffer *raw)
{
	struct event event = {
		EVENT_SAMPLE,
		0,
		1,
		happening->tid,
		happening->time,
		run->tracepoint,
		.sample = {happening - run->happenings.items, happening->time - happening->since}};

	if (happening->which != STREAM_OTHER)
		event.stream = run->streams.of[happening->which][happening->group];
	if (happening->which == STREAM_WINDOW)
		event.sample.raw = window_encode(&(struct window){.start = happening->since,
								  .duration = event.sample.period},
						 raw);
	if (happening->which == STREAM_RUNNABLE)
		event.sample.raw =
			cause_encode(&(struct cause){CAUSE_TASK, 1, happening->cause}, raw);
	return event;
}

/* The start of the oldest window that is open when NEXT happens. */
static u64 oldest_start(const struct run *run, const struct happening *next)
{
	u64 oldest = next->time;

	for (; next <= vector_last(&run->happenings); next++)
		if (next->which == STREAM_WINDOW)
			oldest = MIN(oldest, next->since);
	return oldest;
}

static struct retainer_strain play(struct run *run, u64 *seed, u64 memory, size_t stack_size)
{
	static const struct sink_ops ops = {.event = note_event, .advance = note_advance};
	AUTO(sink_free) struct sink *retainer = retainer_new(&run->plan, memory);
	SCOPED(buffer_deinit) struct buffer raw = {};
	AUTO_FREE u8 *stack = xcalloc(stack_size + 1, 1);

	run->sink.ops = &ops;
	retainer->next = &run->sink;
	assert_ok(sink_begin(retainer, run->recording));
	vector_each(happening, &run->happenings) {
		struct event event = event_of(run, happening, &raw);

		if (next_random(seed) % 20 == 0) {
			retainer_settle(retainer, oldest_start(run, happening));
			assert_ok(sink_advance(retainer, happening->time));
		}
		event.sample.user.stack = (struct bytes){stack, stack_size};
		assert_ok(sink_event(retainer, &event));
	}
	assert_ok(sink_end(retainer));
	return *retainer_strain(retainer);
}

static bool is_within(u64 time, const struct happening *span, struct margins margins)
{
	return span->since - margins.before <= time && time <= span->time + margins.after;
}

static bool made_wait(const struct run *run, const struct happening *event,
		      const struct happening *window)
{
	if (run->plan.rules.scope != WINDOW_SCOPE_RELATED ||
	    !is_within(event->time, window, (struct margins){}))
		return false;
	vector_each(wait, &run->happenings)
		if (wait->which == STREAM_RUNNABLE && wait->tid == window->tid &&
		    wait->cause == event->tid && window->since < wait->time &&
		    wait->time <= window->time && is_within(event->time, wait, (struct margins){}))
			return true;
	return false;
}

static enum window_group model_group(const struct run *run, const struct happening *event)
{
	const struct keep_rules *rules = &run->plan.rules;
	enum window_group best = GROUP_COUNT;

	vector_each(span, &run->happenings) {
		if (span->which == STREAM_TRIGGER && is_within(event->time, span, rules->trigger))
			best = GROUP_SLOW;
		if (span->which != STREAM_WINDOW)
			continue;

		bool is_ours = rules->scope == WINDOW_SCOPE_ALL || span->tid == event->tid;
		struct margins margins =
			span->group == GROUP_SLOW ? rules->window : (struct margins){};

		if ((is_ours && is_within(event->time, span, margins)) ||
		    made_wait(run, event, span))
			best = MIN(best, span->group);
	}
	return event->which == STREAM_OTHER && best != GROUP_SLOW ? GROUP_COUNT : best;
}

static void run_init(struct run *run, u64 *seed)
{
	struct margins margins = {next_random(seed) % 3 * 4 * STEP,
				  next_random(seed) % 3 * 3 * STEP};

	run->plan = (struct window_plan){
		.has_windows = true,
		.has_triggers = next_random(seed) % 2,
		.rules = {WINDOW_SCOPE_THREAD + next_random(seed) % 3,
			  margins,
			  {70 * STEP, margins.after}},
	};
	declare_streams(run);
	invent(run, seed);
}

static void run_deinit(struct run *run)
{
	recording_free(run->recording);
	vector_deinit(&run->happenings);
}

TEST(keeps_exactly_what_the_model_keeps)
{
	size_t outcomes[GROUP_COUNT + 1] = {};

	for (u64 round = 0; round < 16; round++) {
		SCOPED(run_deinit) struct run run = {};
		u64 seed = round;

		run_init(&run, &seed);
		assert_int_equal(play(&run, &seed, GIB, 0).passed_unjudged, 0);
		vector_each(event, &run.happenings) {
			enum window_group group = event->which == STREAM_WINDOW
							  ? event->group
							  : model_group(&run, event);
			struct happening just_before = {STREAM_SAMPLES, .time = event->time - 1,
							.tid = event->tid};

			/* Nothing is left of an interval that only touches what is kept. */
			if (event->which == STREAM_RUNNABLE &&
			    model_group(&run, &just_before) == GROUP_COUNT)
				group = GROUP_COUNT;
			outcomes[group]++;
			assert_int_equal(event->deliveries, group != GROUP_COUNT);
			if (event->deliveries)
				assert_int_equal(event->delivered_as, group);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(outcomes); i++)
		assert_true(outcomes[i] > STEPS / 2);
}

TEST(short_of_memory_it_loses_nothing_of_a_slow_window)
{
	for (u64 round = 0; round < 6; round++) {
		SCOPED(run_deinit) struct run run = {};
		u64 seed = round;

		run_init(&run, &seed);
		run.plan.rules.window.before = run.plan.rules.trigger.before = 0;
		assert_true(play(&run, &seed, 0, 32 * KIB).passed_unjudged > 0);
		vector_each(event, &run.happenings) {
			assert_true(event->deliveries <= 1);
			if (event->which == STREAM_SAMPLES &&
			    model_group(&run, event) == GROUP_SLOW)
				assert_int_equal(event->deliveries, 1);
		}
	}
}

TEST(a_margin_that_does_not_fit_is_reported)
{
	SCOPED(run_deinit) struct run run = {};
	u64 seed = 1;

	run.plan = (struct window_plan){.has_triggers = true, .rules.trigger.before = 10 * SECOND};
	declare_streams(&run);
	for (u64 time = 20 * SECOND; time < 21 * SECOND; time += STEP)
		vector_push(&run.happenings, {STREAM_SAMPLES, .since = time, .time = time});
	vector_push(&run.happenings, {STREAM_TRIGGER, .since = 21 * SECOND, .time = 21 * SECOND});
	assert_int_equal(play(&run, &seed, MIB, 32 * KIB).short_of_margin, 1);
	assert_int_equal(run.happenings.items[0].deliveries, 0);
	assert_int_equal(vector_last(&run.happenings)[-1].deliveries, 1);
}

static int descending(const void *one, const void *other)
{
	return COMPARE(*(const u64 *)other, *(const u64 *)one);
}

#define WINDOWS 20000
#define BASELINE 50

/*
 * Runs the judge as a recording does, and checks its verdict against the COUNT slowest of all. The
 * first WARM_UP windows are slower than any other.
 */
static void check_verdict(struct slowness slowness, size_t count, size_t warm_up, u64 seed)
{
	AUTO_FREE u64 *all = xcalloc(WINDOWS, sizeof(u64));
	SCOPED(vector_deinit) VECTOR(struct candidate) candidates = {};
	SCOPED(judge_deinit) struct judge judge = {};
	struct histogram_counts durations = {};
	struct window_control control = {};
	size_t kept[GROUP_COUNT + 1] = {}, late_in_baseline = 0;

	judge_init(&judge, &slowness, BASELINE);
	for (size_t i = 0; i < WINDOWS; i++) {
		struct window window = {
			.start = i * MILLISECOND,
			.duration = 1000 + (1ULL << 40) / (1 + next_random(&seed) % 10000000)};

		window.duration += i < warm_up ? 1ULL << 41 : 0;
		histogram_add(&durations, all[i] = window.duration);
		if (i % 100 == 0)
			judge_observe(&judge, &durations);
		judge_steer(&judge, &control);
		if (window_is_wanted(&control, window.start, window.duration) &&
		    judge_accept(&judge, &window) != GROUP_COUNT)
			vector_push(&candidates, {window.start, window.duration});
	}
	qsort(all, WINDOWS, sizeof(u64), descending);
	assert_int_equal(judge_verdict(&judge, &durations, candidates.items, candidates.count, 0),
			 all[count - 1]);
	vector_each(candidate, &candidates) {
		kept[candidate->group]++;
		assert_int_equal(candidate->group == GROUP_SLOW,
				 candidate->duration >= all[count - 1]);
		late_in_baseline += candidate->group == GROUP_BASELINE &&
				    candidate->start >= WINDOWS / 2 * MILLISECOND;
	}
	assert_in_range(kept[GROUP_SLOW], count * 9 / 10, count);
	assert_int_equal(kept[GROUP_BASELINE], BASELINE);
	assert_in_range(late_in_baseline, BASELINE / 4, BASELINE * 3 / 4);
	assert_true(candidates.count < WINDOWS / 10);
}

TEST(the_verdict_picks_the_slowest_and_an_even_baseline)
{
	for (u64 seed = 0; seed < 5; seed++) {
		check_verdict((struct slowness){.count = 7}, 7, 0, seed);
		check_verdict((struct slowness){.percentile = 99}, WINDOWS / 100, 0, seed);
	}
}

TEST(a_slow_warm_up_hides_nothing_from_a_percentile)
{
	for (u64 seed = 0; seed < 5; seed++)
		check_verdict((struct slowness){.percentile = 99}, WINDOWS / 100, 100, seed);
}

TEST(ties_do_not_exceed_the_count)
{
	SCOPED(judge_deinit) struct judge judge = {};
	struct candidate candidates[] = {{1, 5}, {2, 5}, {3, 5}, {4, 9}};
	size_t slow = 0;

	judge_init(&judge, &(struct slowness){.count = 3}, 0);
	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++)
		judge_accept(&judge, &(struct window){.duration = candidates[i].duration});
	judge_verdict(&judge, &(struct histogram_counts){}, candidates, ARRAY_SIZE(candidates), 0);
	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++)
		slow += candidates[i].group == GROUP_SLOW;
	assert_int_equal(slow, 3);
	assert_int_equal(candidates[3].group, GROUP_SLOW);
}

RUN_TESTS(cmocka_unit_test(keeps_exactly_what_the_model_keeps),
	  cmocka_unit_test(short_of_memory_it_loses_nothing_of_a_slow_window),
	  cmocka_unit_test(a_margin_that_does_not_fit_is_reported),
	  cmocka_unit_test(the_verdict_picks_the_slowest_and_an_even_baseline),
	  cmocka_unit_test(a_slow_warm_up_hides_nothing_from_a_percentile),
	  cmocka_unit_test(ties_do_not_exceed_the_count))
