#include "analysis/evidence.h"

#include "analysis/blame.h"
#include "base/text.h"

#include <math.h>

/* Bounds on the test's work. More windows than this would add nothing to its power. */
#define TESTED_WINDOWS 400
#define TESTED_MEASURES 400

#define UNTESTED ((size_t)-1)

/* However many windows overlap, their pieces are no more than a few times the file's own. */
#define LEAST_PIECES_A_LEG 16
#define PIECES_AN_EVENT 4
#define PIECES_FREE 200000

static bool is_foreign(const struct lexicon *lexicon, const struct kept_window *window, u32 stack)
{
	struct chain chain = lexicon_stack(lexicon, stack);

	if (window->binding != BOUND_TO_GOROUTINE)
		return false;
	for (size_t place = 0; place < chain.count; place++)
		if (text_is(lexicon_function(lexicon, chain.functions[place])->name,
			    window->function))
			return false;
	return true;
}

struct set_sums {
	u64 running, sampled;
};

static void add_window(struct evidence *evidence, struct piece piece, size_t limit,
		       struct set_sums *sums)
{
	const struct kept_window *window = evidence->sets[piece.group]->windows.items[piece.window];
	SCOPED(vector_deinit) leg_vector legs = path_of(evidence->analysis, window);
	SCOPED(vector_deinit) span_vector spans = {};

	vector_each(leg, &legs) {
		if (leg->reason == LEG_QUEUED && evidence->all_queues_are_one)
			vector_push(&spans, span_of_queue(leg));
		else
			sums->running += spans_add(&spans, evidence->analysis, leg, limit);
	}
	vector_each(span, &spans) {
		piece.span = *span;
		sums->sampled += span->is_sample ? span->time : 0;
		if (is_foreign(&evidence->analysis->lexicon, window, span->stack))
			evidence->foreign[piece.group] += span->time;
		else
			vector_push(&evidence->pieces, piece);
	}
}

static size_t pieces_a_leg(const struct analysis *analysis, const struct window_group_set *set)
{
	size_t allowed = PIECES_FREE + PIECES_AN_EVENT * analysis->samples, wanted = 0;

	vector_each(window, &set->windows)
		wanted += track_count(&(*window)->track->ticks, (*window)->range) +
			  track_count(&(*window)->track->waits, (*window)->range);
	return wanted <= allowed ? allowed
				 : MAX(PIECES_FREE / set->windows.count, LEAST_PIECES_A_LEG);
}

static void add_set(struct evidence *evidence, enum window_group group)
{
	const struct window_group_set *set = evidence->sets[group];
	size_t limit = pieces_a_leg(evidence->analysis, set);
	struct set_sums sums = {};

	for (size_t place = 0; place < set->windows.count; place++)
		add_window(evidence, (struct piece){.window = place, .group = group}, limit, &sums);
	/* Without recorded waits, the rest of a window is only a limit. */
	if (!analysis_has_waits(evidence->analysis))
		sums.running = MIN(sums.running, sums.sampled);
	evidence->scale[group] =
		sums.sampled && sums.running ? (double)sums.running / (double)sums.sampled : 1;
	vector_each(piece, &evidence->pieces)
		if (piece->group == group && piece->span.is_sample)
			piece->span.time = MIN((double)piece->span.time * evidence->scale[group],
					       (double)sums.running);
}

static bool queues_are_crowds(const struct window_group_set *set)
{
	u64 queued = 0, crowded = 0;

	vector_each(each, &set->windows) {
		const struct kept_window *window = *each;
		struct index_range queue = {.start = window->range.start,
					    .end = window->range.start + window->queued};

		queued += window->queued;
		crowded += queue_is_crowd(window->track, queue) ? window->queued : 0;
	}
	return crowded > queued / 2;
}

void evidence_init(struct evidence *evidence, const struct analysis *analysis,
		   const struct window_group_set *slow, const struct window_group_set *baseline,
		   bool all_queues_are_one)
{
	*evidence = (struct evidence){
		analysis,
		{[GROUP_SLOW] = slow, [GROUP_BASELINE] = baseline},
		.all_queues_are_one = all_queues_are_one || queues_are_crowds(slow),
	};
	add_set(evidence, GROUP_SLOW);
	add_set(evidence, GROUP_BASELINE);
}

void evidence_deinit(struct evidence *evidence)
{
	vector_deinit(&evidence->pieces);
}

double piece_share(const struct evidence *evidence, const struct piece *piece)
{
	return (double)piece->span.time / (double)evidence->sets[piece->group]->windows.count;
}

u64 measure_of_code(u32 function)
{
	return key_of(MECHANISM_CODE, function);
}

typedef VECTOR(u64) measure_vector;

static void list_measures(measure_vector *measures, const struct analysis *analysis,
			  const struct span *span)
{
	struct chain chain = lexicon_stack(&analysis->lexicon, span->stack);

	measures->count = 0;
	if (span->mechanism != MECHANISM_CODE) {
		vector_push(measures, span_kind(analysis, span));
		return;
	}
	for (size_t place = MIN(chain_site(&analysis->lexicon, chain),
				chain_find(chain, span_function(analysis, span)));
	     place < chain.count; place++)
		if (chain_find(chain, chain.functions[place]) == place)
			vector_push(measures, measure_of_code(chain.functions[place]));
}

/* The windows that one test compares: the first of each set. */
struct trial {
	const struct evidence *evidence;
	size_t windows[GROUP_COUNT];
	struct tallies columns; /* by measure */
};

static size_t rows_of(const struct trial *trial, enum window_group group)
{
	return MIN(trial->windows[group], TESTED_WINDOWS);
}

/* Chooses windows at even steps, and gives them rows, the slow ones first. */
static size_t row_of(const struct trial *trial, const struct piece *piece)
{
	size_t count = trial->windows[piece->group], rows = rows_of(trial, piece->group);
	size_t place = piece->window, row = place * rows / count;

	if (place >= count || (place && row == (place - 1) * rows / count))
		return UNTESTED;
	return piece->group == GROUP_SLOW ? row : rows_of(trial, GROUP_SLOW) + row;
}

/*
 * The test must allow for every measure that might have been picked, not only for those that were.
 * Those are the ones that take most time, in whichever windows.
 */
static void choose_columns(struct trial *trial, const u64 *wanted, size_t count)
{
	SCOPED(tallies_deinit) struct tallies all = {};
	SCOPED(vector_deinit) measure_vector measures = {};

	vector_each(piece, &trial->evidence->pieces) {
		if (row_of(trial, piece) == UNTESTED)
			continue;
		list_measures(&measures, trial->evidence->analysis, &piece->span);
		vector_each(measure, &measures)
			tallies_add(&all, *measure, 1, piece->span.time);
	}
	tallies_rank(&all);
	for (size_t i = 0; i < count; i++)
		tallies_add(&trial->columns, wanted[i], 1, 0);
	for (size_t i = 0; i < MIN(all.all.count, TESTED_MEASURES); i++)
		tallies_add(&trial->columns, all.all.items[i].key, 1, 0);
}

static double median_duration(const struct trial *trial)
{
	SCOPED(vector_deinit) number_vector durations = {};

	for (enum window_group group = 0; group < GROUP_COUNT; group++)
		for (size_t i = 0; i < trial->windows[group]; i++)
			vector_push(&durations,
				    range_length(
					    trial->evidence->sets[group]->windows.items[i]->range));
	numbers_sort(&durations);
	return numbers_percentile(&durations, 50);
}

static void fill_table(struct measurements table, const struct trial *trial)
{
	const struct evidence *evidence = trial->evidence;
	SCOPED(vector_deinit) measure_vector measures = {};
	double unit = median_duration(trial) + 1;

	vector_each(piece, &evidence->pieces) {
		size_t row = row_of(trial, piece);
		/* Scaled, the samples of the two sets would differ by their set alone. */
		double time = (double)piece->span.time /
			      (piece->span.is_sample ? evidence->scale[piece->group] : 1);

		if (row == UNTESTED)
			continue;
		list_measures(&measures, evidence->analysis, &piece->span);
		vector_each(measure, &measures) {
			size_t column = tallies_place(&trial->columns, *measure);

			if (column < table.columns)
				table.values[row * table.columns + column] += time / unit;
		}
	}
	/* On a logarithmic scale, one enormous window does not drown the others. */
	for (size_t i = 0; i < table.rows * table.columns; i++)
		table.values[i] = log1pf(table.values[i]);
}

void evidence_test(const struct evidence *evidence, size_t slowest, const u64 *measures,
		   size_t count, double *p_values)
{
	struct trial trial = {evidence, {slowest, evidence->sets[GROUP_BASELINE]->windows.count}};

	choose_columns(&trial, measures, count);

	size_t rows = rows_of(&trial, GROUP_SLOW) + rows_of(&trial, GROUP_BASELINE);
	size_t columns = trial.columns.all.count;
	AUTO_FREE float *values = xcalloc(rows * columns, sizeof(*values));
	AUTO_FREE double *all_p_values = xcalloc(columns, sizeof(*all_p_values));
	struct measurements table = {values, rows, columns};

	fill_table(table, &trial);
	test_by_permutation(table, rows_of(&trial, GROUP_SLOW), all_p_values);
	for (size_t i = 0; i < count; i++)
		p_values[i] = all_p_values[tallies_place(&trial.columns, measures[i])];
	tallies_deinit(&trial.columns);
}
