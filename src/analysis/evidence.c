#include "analysis/evidence.h"

#include "base/text.h"

#include <math.h>

/* Bounds on the test's work. More windows than this would add nothing to its power. */
#define TESTED_WINDOWS 400
#define TESTED_HABITS 400

#define UNTESTED ((size_t)-1)

static bool is_foreign(const struct lexicon *lexicon, const struct kept_window *window, u32 stack)
{
	struct chain chain = lexicon_stack(lexicon, stack);

	for (size_t place = 0; window->goroutine_in && place < chain.count; place++)
		if (text_is(lexicon_function(lexicon, chain.functions[place])->name,
			    window->goroutine_in))
			return false;
	return window->goroutine_in;
}

static void add_piece(struct evidence *evidence, const struct piece *piece,
		      const struct kept_window *window)
{
	if (is_foreign(&evidence->analysis->lexicon, window, piece->stack))
		evidence->foreign[piece->group] += piece->time;
	else if (piece->time)
		vector_push(&evidence->pieces, *piece);
}

/* Returns the time on a CPU that the window had to itself. */
static u64 add_waits(struct evidence *evidence, struct piece piece,
		     const struct kept_window *window)
{
	const struct track *track = window->taker ?: window->track;
	u64 rest = range_length(window->range) - track_shared_time(track, window->range);

	waits_each(wait, track, window->range) {
		struct index_range part = range_overlap(wait->range, window->range);

		piece.time = range_length(part) - track_shared_time(track, part);
		piece.wait = wait;
		piece.stack = wait->stack;
		piece.state = wait->state;
		rest -= MIN(piece.time, rest);
		add_piece(evidence, &piece, window);
	}
	return rest;
}

/* Returns the time that they stand for. */
static u64 add_ticks(struct evidence *evidence, struct piece piece,
		     const struct kept_window *window)
{
	const struct track *track = window->taker ?: window->track;
	u64 sampled = 0;

	ticks_each(tick, track, window->range) {
		struct index_range moment = {.start = tick->time - 1, .end = tick->time};

		if (track_shared_time(track, moment))
			continue;
		piece.time = tick_time(evidence->analysis, tick) ?: tick->period;
		piece.stack = tick->stack;
		sampled += piece.time;
		add_piece(evidence, &piece, window);
	}
	return sampled;
}

static void add_set(struct evidence *evidence, enum window_group group)
{
	const struct window_group_set *set = evidence->sets[group];
	u64 running = 0, sampled = 0;

	for (size_t place = 0; place < set->windows.count; place++) {
		struct piece piece = {.window = place, .group = group, .state = STATE_ON_CPU};

		running += add_waits(evidence, piece, set->windows.items[place]);
		sampled += add_ticks(evidence, piece, set->windows.items[place]);
	}
	/* Without recorded waits, the rest of a window is only a limit. */
	if (!analysis_has_waits(evidence->analysis))
		running = MIN(running, sampled);
	evidence->scale[group] = sampled && running ? (double)running / (double)sampled : 1;
	vector_each(piece, &evidence->pieces)
		if (piece->group == group && piece->state == STATE_ON_CPU)
			piece->time =
				MIN((double)piece->time * evidence->scale[group], (double)running);
}

void evidence_init(struct evidence *evidence, const struct analysis *analysis,
		   const struct window_group_set *slow, const struct window_group_set *baseline)
{
	*evidence = (struct evidence){analysis, {[GROUP_SLOW] = slow, [GROUP_BASELINE] = baseline}};
	add_set(evidence, GROUP_SLOW);
	add_set(evidence, GROUP_BASELINE);
}

void evidence_deinit(struct evidence *evidence)
{
	vector_deinit(&evidence->pieces);
}

double piece_share(const struct evidence *evidence, const struct piece *piece)
{
	return (double)piece->time / (double)evidence->sets[piece->group]->windows.count;
}

static u64 habit_of(enum thread_state state, u32 function, u32 callee)
{
	return key_of(function << 2 | state, callee);
}

u64 habit_on_cpu(u32 function)
{
	return habit_of(STATE_ON_CPU, function, NO_FUNCTION);
}

u64 habit_of_wait(const struct lexicon *lexicon, const struct piece *piece)
{
	u32 stack = piece->state == STATE_BLOCKED ? piece->stack : EMPTY_STACK;

	return habit_of(piece->state, lexicon_site(lexicon, stack), lexicon_exit(lexicon, stack));
}

typedef VECTOR(u64) habit_vector;

static void list_habits(habit_vector *habits, const struct lexicon *lexicon,
			const struct piece *piece)
{
	struct chain chain = lexicon_stack(lexicon, piece->stack);

	habits->count = 0;
	if (piece->wait) {
		vector_push(habits, habit_of_wait(lexicon, piece));
		return;
	}
	for (size_t place = chain_site(lexicon, chain); place < chain.count; place++)
		if (chain_find(chain, chain.functions[place]) == place)
			vector_push(habits, habit_on_cpu(chain.functions[place]));
}

/* The windows that one test compares: the first of each set. */
struct trial {
	const struct evidence *evidence;
	size_t windows[GROUP_COUNT];
	struct tallies columns; /* by habit */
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
 * The test must allow for every habit that might have been picked, not only for those that were.
 * Those are the ones that take most time, in whichever windows.
 */
static void choose_columns(struct trial *trial, const u64 *wanted, size_t count)
{
	SCOPED(tallies_deinit) struct tallies all = {};
	SCOPED(vector_deinit) habit_vector habits = {};

	vector_each(piece, &trial->evidence->pieces) {
		if (row_of(trial, piece) == UNTESTED)
			continue;
		list_habits(&habits, &trial->evidence->analysis->lexicon, piece);
		vector_each(habit, &habits)
			tallies_add(&all, *habit, 1, piece->time);
	}
	tallies_rank(&all);
	for (size_t i = 0; i < count; i++)
		tallies_add(&trial->columns, wanted[i], 1, 0);
	for (size_t i = 0; i < MIN(all.all.count, TESTED_HABITS); i++)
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

static void measure(struct measurements table, const struct trial *trial)
{
	const struct evidence *evidence = trial->evidence;
	SCOPED(vector_deinit) habit_vector habits = {};
	double unit = median_duration(trial) + 1;

	vector_each(piece, &evidence->pieces) {
		size_t row = row_of(trial, piece);
		/* Scaled, the samples of the two sets would differ by their set alone. */
		double time =
			(double)piece->time / (piece->wait ? 1 : evidence->scale[piece->group]);

		if (row == UNTESTED)
			continue;
		list_habits(&habits, &evidence->analysis->lexicon, piece);
		vector_each(habit, &habits) {
			size_t column = tallies_place(&trial->columns, *habit);

			if (column < table.columns)
				table.values[row * table.columns + column] += time / unit;
		}
	}
	/* On a logarithmic scale, one enormous window does not drown the others. */
	for (size_t i = 0; i < table.rows * table.columns; i++)
		table.values[i] = log1pf(table.values[i]);
}

void evidence_test(const struct evidence *evidence, size_t slowest, const u64 *habits, size_t count,
		   double *p_values)
{
	struct trial trial = {evidence, {slowest, evidence->sets[GROUP_BASELINE]->windows.count}};

	choose_columns(&trial, habits, count);

	size_t rows = rows_of(&trial, GROUP_SLOW) + rows_of(&trial, GROUP_BASELINE);
	size_t columns = trial.columns.all.count;
	AUTO_FREE float *values = xcalloc(rows * columns, sizeof(*values));
	AUTO_FREE double *all_p_values = xcalloc(columns, sizeof(*all_p_values));
	struct measurements table = {values, rows, columns};

	measure(table, &trial);
	test_by_permutation(table, rows_of(&trial, GROUP_SLOW), all_p_values);
	for (size_t i = 0; i < count; i++)
		p_values[i] = all_p_values[tallies_place(&trial.columns, habits[i])];
	tallies_deinit(&trial.columns);
}
