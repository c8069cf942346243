/*
 * Suspects are taken one at a time, and each claims its pieces of evidence from those that are
 * left. A wait is known by its kind. Running code has no such natural name, since every function
 * of a stack has an equal right to it. So the search starts from the program's function with the
 * most excess of its own, and moves out to a caller whenever that tells the story better.
 */
#include "analysis/suspects.h"

#define MOST_SUSPECTS 8
#define MOST_CALLERS 64

struct search {
	const struct evidence *evidence;
	const struct lexicon *lexicon;
	bool is_for_code; /* or else for all other mechanisms */
	VECTOR(const struct piece *) left, claimed;
};

/* Time by key, as the mean of slow windows less that of the baseline. */
struct balance {
	struct tallies of[GROUP_COUNT];
};

static void balance_deinit(struct balance *balance)
{
	for (enum window_group group = 0; group < GROUP_COUNT; group++)
		tallies_deinit(&balance->of[group]);
}

static void balance_add(struct balance *balance, u64 key, const struct piece *piece)
{
	tallies_add(&balance->of[piece->group], key, 1, piece->span.time);
}

/* Finds the key with the most excess. Returns false if none has any. */
static bool balance_worst(const struct balance *balance, const struct evidence *evidence, u64 *key)
{
	u64 worst = 0;

	vector_each(tally, &balance->of[GROUP_SLOW].all) {
		u64 slow = per_window(evidence->sets[GROUP_SLOW], tally->weight);
		u64 usual =
			per_window(evidence->sets[GROUP_BASELINE],
				   tallies_get(&balance->of[GROUP_BASELINE], tally->key).weight);

		if (slow > usual + worst) {
			worst = slow - usual;
			*key = tally->key;
		}
	}
	return worst;
}

static bool passes_through(const struct lexicon *lexicon, const struct span *span, u32 function)
{
	struct chain chain = lexicon_stack(lexicon, span->stack);

	return chain_find(chain, function) < chain.count;
}

/* The time on a CPU below one function. */
struct reach {
	u32 function;
	double time[GROUP_COUNT];
	double elsewhere; /* in slow windows that lack the function that the search started from */
};

static double excess_of(const struct reach *reach)
{
	return reach->time[GROUP_SLOW] - reach->time[GROUP_BASELINE];
}

/* Measures each of REACHES, of which the first is the start, and in *ALL any function at all. */
static void measure_reaches(const struct search *search, struct reach *reaches, size_t count,
			    struct reach *all)
{
	size_t windows = search->evidence->sets[GROUP_SLOW]->windows.count;
	AUTO_FREE bool *has_start = xcalloc(windows, sizeof(*has_start));
	AUTO_FREE u64 *bit_of = xcalloc(lexicon_function_count(search->lexicon), sizeof(*bit_of));

	for (size_t i = 0; i < count; i++)
		bit_of[reaches[i].function] = 1ULL << i;
	vector_each(piece, &search->left)
		if ((*piece)->group == GROUP_SLOW && !has_start[(*piece)->window])
			has_start[(*piece)->window] =
				passes_through(search->lexicon, &(*piece)->span, reaches->function);

	vector_each(each, &search->left) {
		const struct piece *piece = *each;
		struct chain chain = lexicon_stack(search->lexicon, piece->span.stack);
		double share = piece_share(search->evidence, piece);
		u64 bits = 0;

		all->time[piece->group] += share;
		for (size_t place = 0; place < chain.count; place++)
			bits |= bit_of[chain.functions[place]];
		for (; bits; bits &= bits - 1) {
			struct reach *reach = &reaches[__builtin_ctzll(bits)];

			reach->time[piece->group] += share;
			if (piece->group == GROUP_SLOW && !has_start[piece->window])
				reach->elsewhere += share;
		}
	}
}

static bool is_better(const struct reach *caller, const struct reach *best, const struct reach *all)
{
	double gain = excess_of(caller) - excess_of(best);
	double usual = all->time[GROUP_BASELINE];

	/* A helper that every window uses matters less than the rare caller that overuses it. */
	if (best->time[GROUP_BASELINE] > usual / 10 &&
	    caller->time[GROUP_BASELINE] < best->time[GROUP_BASELINE] / 4)
		return excess_of(caller) > excess_of(best) / 2;
	if (excess_of(best) >= excess_of(all) * 0.7)
		return false;
	/* What happens in other windows is another cause. */
	if (gain < excess_of(best) / 10 || caller->elsewhere - best->elsewhere > gain / 4)
		return false;
	/* The trunk that all windows share explains nothing, unless none of its branches does. */
	return caller->time[GROUP_BASELINE] - best->time[GROUP_BASELINE] <= usual / 2 ||
	       excess_of(best) < excess_of(all) / 4;
}

static u32 choose_function(const struct search *search, u32 start)
{
	SCOPED(balance_deinit) struct balance stacks = {};
	struct reach reaches[MOST_CALLERS] = {{start}}, all = {}, *best = reaches;
	size_t count = 1;
	u64 stack = EMPTY_STACK;

	vector_each(piece, &search->left)
		if (lexicon_site(search->lexicon, (*piece)->span.stack) == start)
			balance_add(&stacks, (*piece)->span.stack, *piece);
	if (!balance_worst(&stacks, search->evidence, &stack) || stack == EMPTY_STACK)
		return start;

	struct chain chain = lexicon_stack(search->lexicon, stack);

	for (size_t place = chain_find(chain, start) + 1;
	     place < chain.count && count < MOST_CALLERS; place++) {
		u32 function = chain.functions[place];

		if (chain_find(chain, function) == place &&
		    lexicon_function(search->lexicon, function)->layer == LAYER_PROGRAM)
			reaches[count++].function = function;
	}
	measure_reaches(search, reaches, count, &all);
	for (size_t i = 1; i < count; i++)
		if (is_better(&reaches[i], best, &all))
			best = &reaches[i];
	return best->function;
}

/* The stack with the most excess, among those through the callee with the most. */
static u32 choose_stack(const struct search *search, u32 function)
{
	SCOPED(balance_deinit) struct balance callees = {}, stacks = {};
	u64 callee = NO_FUNCTION;

	vector_each(piece, &search->claimed)
		balance_add(&callees,
			    lexicon_callee(search->lexicon, (*piece)->span.stack, function),
			    *piece);
	balance_worst(&callees, search->evidence, &callee);
	vector_each(piece, &search->claimed)
		if (lexicon_callee(search->lexicon, (*piece)->span.stack, function) == callee)
			balance_add(&stacks, (*piece)->span.stack, *piece);

	u64 stack = EMPTY_STACK;

	balance_worst(&stacks, search->evidence, &stack);
	return stack;
}

static void find_callees(struct suspect *suspect, const struct lexicon *lexicon,
			 const span_vector *spans)
{
	SCOPED(tallies_deinit) struct tallies callees = {};

	vector_each(span, spans)
		tallies_add(&callees, lexicon_callee(lexicon, span->stack, suspect->function), 1,
			    span->time);
	tallies_rank(&callees);
	for (size_t i = 0; i < MIN(callees.all.count, SUSPECT_CALLEES); i++)
		suspect->callees[i] = (struct callee){
			callees.all.items[i].key,
			(double)callees.all.items[i].weight / (double)callees.weight,
		};
}

static void describe(struct suspect *suspect, const struct search *search)
{
	const struct analysis *analysis = search->evidence->analysis;
	SCOPED(tallies_deinit) struct tallies states = {}, windows = {};
	SCOPED(vector_deinit) span_vector spans = {};
	u64 faulting = 0;

	vector_each(piece, &search->claimed) {
		const struct span *span = &(*piece)->span;

		if ((*piece)->group != GROUP_SLOW)
			continue;
		vector_push(&spans, *span);
		tallies_add(&windows, (*piece)->window, 1, span->time);
		tallies_add(&states, span->state, 1, span->time);
		if (span->is_sample && span->sign && span->sign->mechanism == MECHANISM_PAGE_FAULT)
			faulting += span->time;
		suspect->mechanism = span->mechanism;
	}
	suspect->state = tallies_heaviest(&states).key;
	suspect->windows = windows.all.count;
	suspect->pieces = windows.count;
	suspect->page_fault_share = (double)faulting / (double)windows.weight;
	suspect->stack = choose_stack(search, suspect->function);
	suspect->function =
		search->is_for_code
			? function_to_name(analysis, &spans, suspect->stack, suspect->function)
			: span_function(analysis, &(struct span){.state = suspect->state,
								 .stack = suspect->stack});
	find_callees(suspect, search->lexicon, &spans);
	chain_explain(&suspect->chain, analysis, &spans, suspect->function, suspect->stack,
		      suspect->time[GROUP_SLOW]);
}

bool suspect_covers(const struct suspect *suspect, const struct analysis *analysis,
		    const struct span *span)
{
	u32 function = key_low(suspect->measure);

	if (span->mechanism != MECHANISM_CODE)
		return span_kind(analysis, span) == suspect->measure;
	if (suspect->measure != measure_of_code(function))
		return false;
	return function == NO_FUNCTION ? span->stack == EMPTY_STACK
				       : passes_through(&analysis->lexicon, span, function);
}

static void claim(struct suspect *suspect, struct search *search)
{
	u64 time[GROUP_COUNT] = {};
	size_t left = 0;

	search->claimed.count = 0;
	vector_each(piece, &search->left) {
		if (suspect_covers(suspect, search->evidence->analysis, &(*piece)->span)) {
			time[(*piece)->group] += (*piece)->span.time;
			vector_push(&search->claimed, *piece);
		} else {
			search->left.items[left++] = *piece;
		}
	}
	search->left.count = left;
	for (enum window_group group = 0; group < GROUP_COUNT; group++)
		suspect->time[group] = per_window(search->evidence->sets[group], time[group]);
	if (suspect->time[GROUP_SLOW] > suspect->time[GROUP_BASELINE])
		suspect->excess = suspect->time[GROUP_SLOW] - suspect->time[GROUP_BASELINE];
}

/* Returns false if no excess is left. */
static bool pick(struct suspect *suspect, const struct search *search)
{
	const struct analysis *analysis = search->evidence->analysis;
	SCOPED(balance_deinit) struct balance balance = {};
	u64 key = 0;

	vector_each(piece, &search->left)
		balance_add(&balance,
			    search->is_for_code ? span_function(analysis, &(*piece)->span)
						: span_kind(analysis, &(*piece)->span),
			    *piece);
	if (!balance_worst(&balance, search->evidence, &key))
		return false;
	suspect->function = search->is_for_code ? choose_function(search, key) : NO_FUNCTION;
	suspect->measure = search->is_for_code ? measure_of_code(suspect->function) : key;
	return true;
}

static int by_excess(const void *left, const void *right)
{
	const struct suspect *a = left, *b = right;

	return COMPARE(b->excess, a->excess) ?: COMPARE(a->measure, b->measure);
}

static void search_through(suspect_vector *suspects, const struct evidence *evidence,
			   bool is_for_code, u64 least)
{
	struct search search = {evidence, &evidence->analysis->lexicon, is_for_code};

	vector_each(piece, &evidence->pieces)
		if ((piece->span.mechanism == MECHANISM_CODE) == is_for_code)
			vector_push(&search.left, piece);
	for (size_t found = 0; found < MOST_SUSPECTS; found++) {
		struct suspect suspect = {.p_value = 1};

		if (!pick(&suspect, &search))
			break;
		claim(&suspect, &search);
		if (suspect.excess < MAX(least, 1))
			continue;
		describe(&suspect, &search);
		vector_push(suspects, suspect);
	}
	vector_deinit(&search.left);
	vector_deinit(&search.claimed);
}

suspect_vector suspects_find(const struct evidence *evidence, u64 least)
{
	suspect_vector suspects = {};

	search_through(&suspects, evidence, true, least);
	search_through(&suspects, evidence, false, least);
	vector_sort(&suspects, by_excess);
	return suspects;
}
