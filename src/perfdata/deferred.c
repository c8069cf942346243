#include "perfdata/deferred.h"

#include "base/table.h"

/* Beyond this, samples go on without their user frames. */
#define HELD_MAX (32 * MIB)

typedef VECTOR(struct event *) held_samples;

struct chain_joiner {
	struct sink sink;
	struct table by_tid; /* of held_samples */
	size_t held;
};

static struct chain_joiner *joiner_of(struct sink *sink)
{
	return container_of(sink, struct chain_joiner, sink);
}

static void free_samples(held_samples *samples)
{
	vector_each(sample, samples)
		free(*sample);
	vector_deinit(samples);
	free(samples);
}

/* Passes on what a thread has waiting. CHAIN is NULL if their frames will not come. */
static struct error *release(struct chain_joiner *joiner, u32 tid, const struct sample *chain)
{
	held_samples *samples = table_remove(&joiner->by_tid, tid);
	struct error *error = NULL;

	if (!samples)
		return NULL;
	vector_each(event, samples) {
		struct frames *frames = &(*event)->sample.user_frames;

		joiner->held -= event_copy_size(*event);
		*frames = chain && chain->period == frames->addresses[1] ? chain->user_frames
									 : (struct frames){};
		error = error ?: sink_event(joiner->sink.next, *event);
	}
	free_samples(samples);
	return error;
}

static struct error *release_all(struct chain_joiner *joiner)
{
	SCOPED(vector_deinit) VECTOR(u32) tids = {};

	table_each(entry, &joiner->by_tid)
		vector_push(&tids, entry->key);
	vector_each(tid, &tids)
		TRY(release(joiner, *tid, NULL));
	return NULL;
}

static struct error *hold(struct chain_joiner *joiner, const struct event *event)
{
	held_samples *samples = table_get(&joiner->by_tid, event->tid);
	size_t size = event_copy_size(event);

	if (!samples)
		table_put(&joiner->by_tid, event->tid, samples = xcalloc(1, sizeof(*samples)));
	vector_push(samples, event_copy(event, xmalloc(size)));
	joiner->held += size;
	return joiner->held > HELD_MAX ? release_all(joiner) : NULL;
}

static struct error *joiner_event(struct sink *sink, const struct event *event)
{
	struct chain_joiner *joiner = joiner_of(sink);
	const struct frames *frames = &event->sample.user_frames;

	if (event->kind == EVENT_SAMPLE && !event->stream)
		return release(joiner, event->tid, &event->sample);
	if (event->kind == EVENT_SAMPLE && frames->count == 2 &&
	    frames->addresses[0] == CONTEXT_DEFERRED)
		return hold(joiner, event);
	if (event->kind == EVENT_SAMPLE || event->kind == EVENT_EXIT)
		TRY(release(joiner, event->tid, NULL));
	return sink_event(sink->next, event);
}

static struct error *joiner_end(struct sink *sink)
{
	struct error *error = release_all(joiner_of(sink));

	return error_first(error, sink_end(sink->next));
}

static void joiner_free(struct sink *sink)
{
	struct chain_joiner *joiner = joiner_of(sink);

	table_each(entry, &joiner->by_tid)
		free_samples(entry->value);
	table_deinit(&joiner->by_tid);
	free(joiner);
}

struct sink *chain_joiner_new(struct sink *next)
{
	static const struct sink_ops ops = {
		.event = joiner_event,
		.end = joiner_end,
		.free = joiner_free,
	};

	return &NEW(struct chain_joiner, .sink = {&ops, next})->sink;
}
