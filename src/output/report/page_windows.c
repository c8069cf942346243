/*
 * The windows that a page explores. Each has spent its time on a few trails, and the page sums up
 * those of the chosen windows into a flame graph. A trail is a stack of the window's own, then one
 * of the thread that it was waiting for, and so on.
 */
#include "output/report/page.h"

/* Bounds on a page, which its studies share. */
#define WINDOWS_LISTED 2000
#define TRAILS_SPENT 100000 /* by all the windows of a list together */
#define ROOM_FOR_TIMELINES (3 * MIB)

#define FEWEST_LISTED 20
#define TIMELINES_IN_ORDER 20
#define TIMELINES_SPREAD 200
#define TRAIL_LINKS 4
/* What takes less of its window than one part in this many is not followed any further. */
#define PARTS_FOLLOWED 100
#define STATE_QUEUED STATE_COUNT

struct trail {
	u32 suspect; /* counted from 1, with the leads after the suspects; or 0 */
	u32 length;
	struct trail_link {
		u32 state;
		u32 thread; /* 0 in the first, so that all windows share their trails */
		u32 stack;
	} links[TRAIL_LINKS];
};

struct exploration {
	struct json_report *writer;
	const struct study *study;
	size_t piece; /* the first that is not yet passed */
	size_t most_listed;
	struct interner trails;
	struct tallies used[GROUP_COUNT]; /* the trails in the page, with their time in each set */
	struct tallies numbers;		  /* of those */
	struct tallies firsts;		  /* the labels and suspects that have a timeline */
	struct tallies detailed;	  /* the windows to have one, the most wanted first */
};

static void exploration_deinit(struct exploration *exploration)
{
	interner_deinit(&exploration->trails);
	for (enum window_group group = 0; group < GROUP_COUNT; group++)
		tallies_deinit(&exploration->used[group]);
	tallies_deinit(&exploration->numbers);
	tallies_deinit(&exploration->firsts);
	tallies_deinit(&exploration->detailed);
}

static const struct trail *trail_of(const struct exploration *exploration, u32 number)
{
	return (const struct trail *)interned(&exploration->trails, number).data;
}

static u32 suspect_of(const struct study *study, const struct span *span)
{
	size_t proven = study->suspects.count;

	for (size_t i = 0; i < proven + study->leads.count; i++)
		if (suspect_covers(i < proven ? &study->suspects.items[i]
					      : &study->leads.items[i - proven],
				   study->evidence.analysis, span))
			return i + 1;
	return 0;
}

/* Adds to SPENT the time of SPAN, on the trails that go on from TRAIL through it. */
static void follow(struct exploration *exploration, struct tallies *spent, struct trail trail,
		   const struct span *span, u64 least)
{
	u64 left = span->time;

	trail.links[trail.length] =
		(struct trail_link){span->is_queued ? STATE_QUEUED : span->state,
				    trail.length ? span->track->thread : 0, span->stack};
	if (++trail.length < TRAIL_LINKS && span->time >= least) {
		SCOPED(vector_deinit)
		span_vector behind = spans_behind(exploration->study->evidence.analysis, span);

		vector_each(next, &behind) {
			follow(exploration, spent, trail, next, least);
			left -= MIN(left, next->time);
		}
	}
	if (left)
		tallies_add(spent, intern(&exploration->trails, &trail, sizeof(trail)), 1, left);
}

/* The evidence has its pieces in the order of their windows, in which this must be called. */
static void follow_window(struct exploration *exploration, struct tallies *spent,
			  enum window_group group, size_t place)
{
	const struct evidence *evidence = &exploration->study->evidence;
	u64 least =
		range_length(evidence->sets[group]->windows.items[place]->range) / PARTS_FOLLOWED;

	for (; exploration->piece < evidence->pieces.count; exploration->piece++) {
		const struct piece *piece = &evidence->pieces.items[exploration->piece];
		int order = COMPARE(piece->group, group) ?: COMPARE(piece->window, place);

		if (order > 0)
			break;
		if (!order)
			follow(exploration, spent,
			       (struct trail){suspect_of(exploration->study, &piece->span)},
			       &piece->span, MAX(least, 1));
	}
}

/* With more trails than MOST, some of the small ones stand for the others. */
static void add_spent(struct exploration *exploration, const struct tallies *spent,
		      enum window_group group, size_t most)
{
	struct json *json = &exploration->writer->json;
	u64 quantum = spent->all.count > most ? spent->weight / most : 0, carried = 0;

	json_begin_array(json, "spent");
	vector_each(trail, &spent->all) {
		u64 time = MAX(trail->weight, quantum);

		if (trail->weight < quantum) {
			carried += trail->weight;
			if (carried < quantum)
				continue;
			carried -= quantum;
		}
		tallies_add(&exploration->used[group], trail->key, 1, time);
		json_unsigned(json, NULL, tallies_add(&exploration->numbers, trail->key, 1, 0));
		json_unsigned(json, NULL, time);
	}
	json_end_array(json);
}

static bool is_first(struct exploration *exploration, u64 key)
{
	size_t known = exploration->firsts.all.count;

	return tallies_add(&exploration->firsts, key, 1, 0) == known;
}

/* Whatever label or suspect is chosen, its slowest window is to have a timeline. */
static void want_timeline(struct exploration *exploration, const struct kept_window *window,
			  const struct tallies *spent)
{
	bool is_wanted = exploration->detailed.all.count < TIMELINES_IN_ORDER;

	is_wanted |= is_first(exploration, (uintptr_t)window->label);
	vector_each(trail, &spent->all)
		is_wanted |= is_first(exploration, trail_of(exploration, trail->key)->suspect);
	if (is_wanted)
		tallies_add(&exploration->detailed, (uintptr_t)window, 1, 0);
}

/*
 * For how many of COUNT windows the one at PLACE stands; 0 if it is left out. The slowest stand for
 * themselves, and fill half of the list.
 */
static size_t weight_at(size_t place, size_t count, size_t most)
{
	size_t half = most / 2;

	if (count <= most || place < half)
		return 1;

	size_t step = (count - 1) / half;

	return (place - half) % step ? 0 : MIN(step, count - place);
}

static void add_list(struct exploration *exploration, const char *key,
		     const struct window_group_set *set, enum window_group group)
{
	const struct report *report = exploration->writer->report;
	const struct window_group_set *compared = exploration->study->evidence.sets[group];
	struct json *json = &exploration->writer->json;
	size_t count = set->windows.count, next = 0;
	size_t most = exploration->most_listed / (group == GROUP_SLOW ? 1 : 2);

	json_begin_array(json, key);
	for (size_t place = 0; place < count; place++) {
		const struct kept_window *window = set->windows.items[place];
		bool is_compared =
			next < compared->windows.count && compared->windows.items[next] == window;
		size_t weight = weight_at(place, count, most);
		SCOPED(tallies_deinit) struct tallies spent = {};

		next += is_compared;
		if (!weight && window != report->window)
			continue;
		if (is_compared)
			follow_window(exploration, &spent, group, next - 1);
		if (group == GROUP_SLOW)
			want_timeline(exploration, window, &spent);
		json_begin_object(json, NULL);
		json_report_add_window(exploration->writer, "window", window, false);
		json_unsigned(json, "weight", weight);
		json_bool(json, "compared", is_compared && weight);
		add_spent(exploration, &spent, group,
			  MAX(TRAILS_SPENT / report->studies.count / MIN(count, most), 1));
		json_end_object(json);
	}
	json_end_array(json);
}

static void add_timelines(struct exploration *exploration)
{
	struct json_report *writer = exploration->writer;
	const struct window_group_set *kept = &exploration->study->kept;
	size_t count = kept->windows.count;
	size_t full = writer->json.out->size + ROOM_FOR_TIMELINES / writer->report->studies.count;

	for (size_t place = 0; place < count; place += 1 + (count - 1) / TIMELINES_SPREAD)
		if (weight_at(place, count, exploration->most_listed))
			tallies_add(&exploration->detailed, (uintptr_t)kept->windows.items[place],
				    1, 0);
	json_begin_array(&writer->json, "detailed");
	vector_each(window, &exploration->detailed.all)
		if (writer->json.out->size < full)
			json_report_add_window(writer, NULL,
					       (const struct kept_window *)(uintptr_t)window->key,
					       true);
	json_end_array(&writer->json);
}

/* Adds the tree of the trails' stacks, and returns each stack's node as its weight. */
static struct tallies add_tree(const struct exploration *exploration, size_t limit)
{
	SCOPED(vector_deinit) flame_stacks stacks = {};
	SCOPED(tallies_deinit) struct tallies places = {};
	struct tallies nodes = {};

	for (enum window_group group = 0; group < GROUP_COUNT; group++) {
		vector_each(used, &exploration->used[group].all) {
			const struct trail *trail = trail_of(exploration, used->key);

			for (size_t i = 0; i < trail->length; i++) {
				size_t place = tallies_add(&places, trail->links[i].stack, 1, 0);

				if (place == stacks.count)
					vector_push(&stacks, {trail->links[i].stack});
				stacks.items[place].values[group] += (double)used->weight;
			}
		}
	}
	page_add_tree(exploration->writer, "time", &stacks, limit);
	vector_each(stack, &stacks)
		tallies_add(&nodes, stack->stack, 1, stack->node);
	return nodes;
}

/* Each is its suspect, and then a state, a thread's name and a node of the tree for each link. */
static void add_trails(const struct exploration *exploration, const struct tallies *nodes)
{
	struct json *json = &exploration->writer->json;
	SCOPED(tallies_deinit) struct tallies names = {};

	json_begin_array(json, "trails");
	vector_each(number, &exploration->numbers.all) {
		const struct trail *trail = trail_of(exploration, number->key);

		json_begin_array(json, NULL);
		json_unsigned(json, NULL, trail->suspect);
		for (const struct trail_link *link = trail->links;
		     link < trail->links + trail->length; link++) {
			const char *name =
				link == trail->links
					? ""
					: lexicon_thread(exploration->writer->lexicon, link->thread)
						  ->comm;

			json_unsigned(json, NULL, link->state);
			json_unsigned(json, NULL, tallies_add(&names, (uintptr_t)name, 1, 0));
			json_unsigned(json, NULL, tallies_get(nodes, link->stack).weight);
		}
		json_end_array(json);
	}
	json_end_array(json);
	json_begin_array(json, "threads");
	vector_each(name, &names.all)
		json_string(json, NULL, (const char *)(uintptr_t)name->key);
	json_end_array(json);
}

void page_add_windows(struct json_report *writer, const struct study *study, size_t nodes)
{
	SCOPED(exploration_deinit)
	struct exploration exploration = {
		writer,
		study,
		.most_listed = MAX(WINDOWS_LISTED / writer->report->studies.count, FEWEST_LISTED),
	};

	json_begin_object(&writer->json, NULL);
	add_list(&exploration, "kept", &study->kept, GROUP_SLOW);
	add_list(&exploration, "baseline", &study->baseline, GROUP_BASELINE);
	add_timelines(&exploration);

	SCOPED(tallies_deinit) struct tallies node_of_stack = add_tree(&exploration, nodes);

	add_trails(&exploration, &node_of_stack);
	json_end_object(&writer->json);
}
