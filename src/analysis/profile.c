#include "analysis/profile.h"

#include "base/text.h"
#include "event/window.h"

#include <linux/perf_event.h>

#define MOST_EXAMPLES 16

void profile_init(struct profile *profile, const struct stream *stream)
{
	*profile = (struct profile){stream};
	if (!stream->format)
		return;
	vector_each(field, &stream->format->fields)
		if (field_has_spread(field))
			vector_push(&profile->spreads, {field});
		else if (field->kind == FIELD_STRING && !stream_is_bookkeeping(stream))
			vector_push(&profile->texts, {field});
}

void profile_deinit(struct profile *profile)
{
	vector_each(spread, &profile->spreads)
		vector_deinit(&spread->values);
	vector_deinit(&profile->spreads);
	vector_each(text, &profile->texts)
		text_spread_deinit(text);
	vector_deinit(&profile->texts);
	vector_each(example, &profile->examples)
		buffer_deinit(&example->raw);
	vector_deinit(&profile->examples);
	tallies_deinit(&profile->stacks);
}

/* Whenever there are enough, every other one goes, and the step doubles. */
static void add_example(struct profile *profile, u32 thread, struct bytes raw)
{
	if (profile->examples.count == MOST_EXAMPLES) {
		for (size_t i = 0; i < MOST_EXAMPLES; i += 2) {
			buffer_deinit(&profile->examples.items[i + 1].raw);
			profile->examples.items[i / 2] = profile->examples.items[i];
		}
		profile->examples.count /= 2;
		profile->examples_skipped = 2 * profile->examples_skipped + 1;
	}
	buffer_add(&vector_push(&profile->examples, {thread})->raw, raw.data, raw.size);
}

void profile_add(struct profile *profile, u32 thread, u32 stack, const struct sample *sample)
{
	if (profile->stream->format && !(profile->stacks.count % (profile->examples_skipped + 1)))
		add_example(profile, thread, sample->raw);
	tallies_add(&profile->stacks, key_of(thread, stack), 1, sample->period ?: 1);
	vector_each(spread, &profile->spreads)
		spread_add(spread, sample->raw);
	vector_each(text, &profile->texts)
		text_spread_add(text, sample->raw);
}

void profile_finish(struct profile *profile)
{
	vector_each(spread, &profile->spreads)
		numbers_sort(&spread->values);
	vector_each(text, &profile->texts)
		tallies_rank(&text->counts);
	tallies_rank(&profile->stacks);
}

bool stream_is_bookkeeping(const struct stream *stream)
{
	return text_after(stream->name, "weir:");
}

const char *stream_noun(const struct stream *stream)
{
	return stream_is_of_intervals(stream) ? "wait" : stream->format ? "record" : "sample";
}

bool stream_is_of_intervals(const struct stream *stream)
{
	for (enum window_group group = 0; group < GROUP_COUNT; group++)
		if (text_is(stream->name, window_stream_name(STREAM_BLOCKED, group)) ||
		    text_is(stream->name, window_stream_name(STREAM_RUNNABLE, group)))
			return true;
	return false;
}

bool stream_counts_time(const struct stream *stream)
{
	if (stream_is_of_intervals(stream))
		return true;
	return !stream->format && stream->type == PERF_TYPE_SOFTWARE &&
	       stream_follows_cpu_time(stream);
}

static struct tallies regroup(const struct profile *profile, u32 (*part)(u64 key))
{
	struct tallies groups = {};

	vector_each(tally, &profile->stacks.all)
		tallies_add(&groups, part(tally->key), tally->count, tally->weight);
	tallies_rank(&groups);
	return groups;
}

struct tallies profile_stacks(const struct profile *profile)
{
	return regroup(profile, key_low);
}

struct tallies profile_threads(const struct profile *profile)
{
	return regroup(profile, key_high);
}

static int by_self(const void *left, const void *right)
{
	const struct function_use *a = left, *b = right;

	return COMPARE(b->self_weight, a->self_weight)
		       ?: COMPARE(b->total_weight, a->total_weight)
		       ?: COMPARE(a->function, b->function);
}

static int by_total(const void *left, const void *right)
{
	const struct function_use *a = left, *b = right;

	return COMPARE(b->total_weight, a->total_weight) ?: -COMPARE(a->function, b->function);
}

function_uses functions_of(const struct lexicon *lexicon, const struct tallies *stacks)
{
	size_t count = lexicon_function_count(lexicon);
	AUTO_FREE struct function_use *all = xcalloc(count, sizeof(*all));
	AUTO_FREE const struct tally **counted_for = xcalloc(count, sizeof(*counted_for));
	function_uses uses = {};

	vector_each(tally, &stacks->all) {
		struct chain chain = lexicon_stack(lexicon, tally->key);

		for (size_t place = 0; place < chain.count; place++) {
			u32 function = chain.functions[place];

			if (counted_for[function] == tally)
				continue;
			counted_for[function] = tally;
			all[function].function = function;
			all[function].self_count += place ? 0 : tally->count;
			all[function].self_weight += place ? 0 : tally->weight;
			all[function].total_count += tally->count;
			all[function].total_weight += tally->weight;
		}
	}
	for (size_t function = 0; function < count; function++)
		if (counted_for[function])
			vector_push(&uses, all[function]);
	vector_sort(&uses, by_self);
	return uses;
}

void functions_rank_by_total(function_uses *uses)
{
	vector_sort(uses, by_total);
}
