/* The automatic threshold, on made-up runs in which it is known which requests are slow. */
#include "unit.h"

#include "base/clock.h"
#include "retain/judge.h"

#include <math.h>

/* A kind of request. Durations are in milliseconds. */
struct kind {
	enum {
		BELL = 1,
		FLAT,
		FLAT_LOG,
		POWER,
		EXPONENTIAL
	} shape;
	double a, b; /* BELL: median and sigma of the logarithm; POWER: least and exponent */
	double share;
};

struct mix {
	const char *name;
	struct kind kinds[4];
};

static const struct mix usual_mixes[] = {
	{"tight", {{BELL, 0.1, 0.15, 1}}},
	{"wide", {{BELL, 1, 0.5, 1}}},
	{"very wide", {{BELL, 0.1, 1, 1}}},
	{"exponential", {{EXPONENTIAL, 1, 0, 1}}},
	{"some noise", {{BELL, 0.1, 0.3, 0.95}, {FLAT_LOG, 1, 10, 0.05}}},
	{"much noise", {{BELL, 0.1, 0.3, 0.9}, {FLAT, 1, 10, 0.1}}},
	{"unbroken noise", {{BELL, 0.1, 0.3, 0.9}, {FLAT_LOG, 0.1, 15, 0.1}}},
	{"long tail", {{POWER, 0.1, 2.5, 1}}},
	{"two kinds", {{BELL, 1, 0.2, 0.5}, {BELL, 5, 0.2, 0.5}}},
	{"three kinds", {{BELL, 0.1, 0.2, 0.5}, {BELL, 2, 0.2, 0.3}, {BELL, 10, 0.2, 0.2}}},
};

static const struct kind slow_kinds[] = {{FLAT, 50, 150, 1}, {BELL, 200, 0.05, 1}};

static double uniform(u64 *seed)
{
	return ((double)(next_random(seed) >> 11) + 0.5) / 0x1p53;
}

static u64 draw_kind(const struct kind *kind, u64 *seed)
{
	double u = uniform(seed), a = kind->a, b = kind->b, ms;

	if (kind->shape == BELL)
		ms = a * exp(b * sqrt(-2 * log(u)) * cos(2 * M_PI * uniform(seed)));
	else if (kind->shape == FLAT)
		ms = a + (b - a) * u;
	else if (kind->shape == FLAT_LOG)
		ms = a * pow(b / a, u);
	else
		ms = kind->shape == POWER ? a * pow(u, -1 / b) : -a * log(u);
	return (u64)(ms * MILLISECOND);
}

static u64 draw(const struct mix *mix, u64 *seed)
{
	const struct kind *kind = mix->kinds;

	for (double u = uniform(seed); u > kind->share && kind[1].shape; kind++)
		u -= kind->share;
	return draw_kind(kind, seed);
}

/* Beyond 100,000 draws, each stands for several. */
static void fill(struct histogram_counts *counts, const struct mix *mix, u64 count, u64 *seed)
{
	u64 weight = (count + 99999) / 100000;

	for (u64 i = 0; i < count; i += weight)
		counts->buckets[histogram_bucket(draw(mix, seed))] += weight;
}

struct result {
	struct line line;
	u64 slow, slow_kept, usual_kept;
};

static struct result try_run(const struct histogram_counts *usual, struct kind kind, u64 slow,
			     u64 strays, u64 *seed)
{
	struct histogram_counts all = {};

	fill(&all, &(struct mix){.kinds = {kind}}, slow, seed);

	struct histogram_counts planted = all;

	histogram_merge(&all, usual);
	all.buckets[histogram_bucket(4 * SECOND)] += strays;

	struct line line = line_draw(&all);

	return (struct result){line, histogram_count(&planted),
			       histogram_count_from(&planted, line.duration),
			       histogram_count_from(usual, line.duration)};
}

static void check_planted(const struct mix *mix, u64 count, u64 *seed)
{
	static const double shares[] = {1e-4, 0.002, 0.02, 0.1, 0.5};
	struct histogram_counts usual = {};

	fill(&usual, mix, count, seed);
	for (size_t i = 0; i < ARRAY_SIZE(shares) * ARRAY_SIZE(slow_kinds) * 2; i++) {
		u64 slow = (u64)((double)count * shares[i / 4]);
		struct result got = try_run(&usual, slow_kinds[i % 2], slow, i / 2 % 2, seed);
		/* One slow request alone cannot be told from a stray above a slow group. */
		bool may_keep_more = slow < 3;

		if (slow && (got.line.is_even || got.slow_kept < got.slow ||
			     (!may_keep_more && got.usual_kept > 2 + slow / 4)))
			fail_msg("%s, %llu + %llu (case %zu): line at %llu keeps %llu + %llu",
				 mix->name, count, slow, i, got.line.duration, got.usual_kept,
				 got.slow_kept);
	}
}

TEST(planted_groups_are_found_at_any_size_and_share)
{
	static const u64 counts[] = {200, 2000, 50000, 20000000};
	u64 seed = 1;

	for (size_t i = 0; i < ARRAY_SIZE(usual_mixes); i++)
		for (size_t j = 0; j < ARRAY_SIZE(counts); j++)
			check_planted(&usual_mixes[i], counts[j], &seed);
}

TEST(a_ramp_is_slow_from_its_foot)
{
	static const struct mix served = {"served", {{BELL, 21, 0.04, 1}}};

	for (u64 seed = 0, run = 0; run < 60; run++) {
		struct histogram_counts usual = {};
		u64 count = run % 3 ? 120 : 12000, queued = run % 5 ? count * 2 / 3 : count * 3 / 2;

		fill(&usual, &served, count, &seed);

		struct result got =
			try_run(&usual, (struct kind){FLAT, 20, 300, 1}, queued, run % 2, &seed);

		assert_in_range(got.line.duration, 25 * MILLISECOND, 100 * MILLISECOND);
	}
}

TEST(latency_that_is_smeared_over_decades_is_not_even)
{
	static const struct mix smeared = {"smeared", {{BELL, 2.5, 1.7, 1}}};

	for (u64 seed = 0, count = 2000; count <= 2000000; count *= 10) {
		struct histogram_counts counts = {};

		fill(&counts, &smeared, count, &seed);

		struct line line = line_draw(&counts);

		assert_false(line.is_even);
		assert_in_range(histogram_count_from(&counts, line.duration), count / 100,
				count / 3);
	}
}

TEST(even_latency_has_no_slow_group)
{
	static const struct mix even[] = {
		{"tight", {{BELL, 0.1, 0.15, 1}}},
		{"wide", {{BELL, 30, 0.3, 1}}},
		{"flat", {{FLAT, 1, 20, 1}}},
		{"exponential", {{EXPONENTIAL, 1, 0, 1}}},
		{"two kinds", {{BELL, 1, 0.2, 0.5}, {BELL, 5, 0.2, 0.5}}},
		{"interrupted", {{BELL, 0.0005, 0.1, 0.99}, {FLAT, 0.005, 0.02, 0.01}}},
	};
	u64 seed = 2;

	assert_true(line_draw(&(struct histogram_counts){}).is_even);
	for (size_t i = 0; i < ARRAY_SIZE(even); i++) {
		for (u64 count = 200; count <= 20000000; count *= 10) {
			struct histogram_counts counts = {};

			fill(&counts, &even[i], count, &seed);

			struct line line = line_draw(&counts);

			if (!line.is_even || histogram_count_from(&counts, line.duration))
				fail_msg("%s, %llu: line at %llu", even[i].name, count,
					 line.duration);
		}
	}
}

TEST(two_slow_groups_are_both_slow)
{
	static const struct mix mix = {
		"", {{BELL, 0.1, 0.3, 0.93}, {FLAT_LOG, 1, 10, 0.05}, {BELL, 100, 0.1, 0.02}}};
	struct histogram_counts counts = {};
	u64 seed = 3;

	fill(&counts, &mix, 20000, &seed);
	assert_in_range(
		try_run(&counts, (struct kind){BELL, 2000, 0.1, 1}, 30, 0, &seed).line.duration,
		10 * MILLISECOND, 60 * MILLISECOND);
}

TEST(a_stray_hides_nothing_noticeable_among_the_noise)
{
	static const u64 milliseconds[] = {3, 3, 3, 4, 4, 5, 6, 8, 9, 12, 16, 22, 28, 40, 41, 115};
	struct histogram_counts all = {};

	all.buckets[histogram_bucket(20 * MICROSECOND)] = 420;
	for (size_t i = 0; i < ARRAY_SIZE(milliseconds); i++)
		all.buckets[histogram_bucket(milliseconds[i] * MILLISECOND)]++;
	assert_int_equal(histogram_count_from(&all, line_draw(&all).duration), 5);
}

TEST(any_histogram_gets_a_line)
{
	for (u64 seed = 0, run = 0; run < 500; run++) {
		struct histogram_counts counts = {};

		for (u64 i = next_random(&seed) % 12; i--;)
			counts.buckets[run % 7 || i ? next_random(&seed) % HISTOGRAM_BUCKETS
						    : HISTOGRAM_BUCKETS - 1] +=
				1ULL << next_random(&seed) % 30;
		assert_true(line_draw(&counts).duration >= LINE_FLOOR);
	}
}

struct outcome {
	u64 reported, slow, kept, kept_late, kept_longest, longest;
};

/* A run as the kernel and the watcher play it. The first WARM_UP windows are all slow. */
static struct outcome play(u64 count, u64 slow_one_in, u64 warm_up, u64 sample)
{
	SCOPED(vector_deinit) VECTOR(struct candidate) candidates = {};
	SCOPED(judge_deinit) struct judge judge = {};
	struct histogram_counts durations = {};
	struct window_control control = {};
	struct outcome outcome = {};
	u64 seed = 4;

	judge_init(&judge, &(struct slowness){.is_automatic = true, .sample = sample}, 100);
	for (u64 i = 0; i < count; i++) {
		bool is_slow = i < warm_up || next_random(&seed) % slow_one_in == 0;
		struct window window = {.start = i * MILLISECOND + next_random(&seed) % 1000,
					.duration = is_slow ? draw_kind(&slow_kinds[0], &seed)
							    : draw(&usual_mixes[9], &seed)};

		if (i == count / 2)
			window.duration = outcome.longest = 9 * SECOND, is_slow = true;
		if (i % 500 == 0) {
			judge_observe(&judge, &durations);
			judge_steer(&judge, &control);
		}
		histogram_add(&durations, window.duration);
		outcome.slow += is_slow;
		if (!window_is_wanted(&control, window.start, window.duration))
			continue;
		outcome.reported++;
		if (judge_accept(&judge, &window) != GROUP_COUNT)
			vector_push(&candidates, {window.start, window.duration});
	}
	judge_verdict(&judge, &durations, candidates.items, candidates.count, 0);
	vector_each(candidate, &candidates) {
		if (candidate->group != GROUP_SLOW)
			continue;
		assert_true(candidate->duration >= 50 * MILLISECOND);
		outcome.kept++;
		outcome.kept_late += candidate->start >= count / 2 * MILLISECOND;
		outcome.kept_longest = MAX(outcome.kept_longest, candidate->duration);
	}
	return outcome;
}

TEST(the_kernel_reports_all_slow_windows_and_few_others)
{
	for (u64 warm_up = 0; warm_up <= 200; warm_up += 200) {
		struct outcome outcome = play(1000000, 2000, warm_up, 0);

		assert_int_equal(outcome.kept, outcome.slow);
		assert_true(outcome.reported < 40000);
	}
}

TEST(a_storm_leaves_a_fair_sample_and_the_slowest)
{
	struct outcome outcome = play(500000, 3, 0, 1000);

	assert_in_range(outcome.kept, 1000, 1010);
	assert_in_range(outcome.kept_late, 440, 570);
	assert_int_equal(outcome.kept_longest, outcome.longest);
	assert_true(outcome.reported < 50000);
}

TEST(a_band_is_eight_buckets)
{
	for (u64 seed = 0, i = 0; i < 10000; i++) {
		u64 value = next_random(&seed) >> i % 64;

		assert_int_equal(window_band(value), histogram_bucket(value) >> WINDOW_BAND_BITS);
	}
}

RUN_TESTS(cmocka_unit_test(planted_groups_are_found_at_any_size_and_share),
	  cmocka_unit_test(a_ramp_is_slow_from_its_foot),
	  cmocka_unit_test(latency_that_is_smeared_over_decades_is_not_even),
	  cmocka_unit_test(even_latency_has_no_slow_group),
	  cmocka_unit_test(two_slow_groups_are_both_slow),
	  cmocka_unit_test(a_stray_hides_nothing_noticeable_among_the_noise),
	  cmocka_unit_test(any_histogram_gets_a_line),
	  cmocka_unit_test(the_kernel_reports_all_slow_windows_and_few_others),
	  cmocka_unit_test(a_storm_leaves_a_fair_sample_and_the_slowest),
	  cmocka_unit_test(a_band_is_eight_buckets))
