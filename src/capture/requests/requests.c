/* The source of socket waits, and of %request, whose windows are a set of the windows' source. */
#include "capture/requests/run.h"

#define REQUEST_RING_SIZE (4 * MIB)
#define SLOTS_MAX (1U << 18) /* the verifier allows no offset of 512 MiB */

static const struct terms no_stacks = {.call_graph.mode = CALL_GRAPH_NONE};

/* Other windows do without their peers where that would take fentry, which is slow to attach. */
static bool is_needed(const struct plan *plan)
{
	const struct window_plan *windows = plan->windows;

	return windows && (windows->has_requests ||
			   (windows->follows_all &&
			    kernel_has_tracepoint(plan->kernel, SOCKET_READ_TRACEPOINT) &&
			    kernel_has(plan->kernel, FEATURE_USER_READS)));
}

static struct error *requests_plan(struct tracer *tracer)
{
	if (!is_needed(tracer->plan))
		return NULL;

	struct requests *requests = tracer_add_source(tracer, &requests_source, sizeof(*requests));

	requests->windows = tracer_source(tracer, &windows_source);
	vector_each(window, &tracer->plan->windows->windows)
		if (window->source == SOURCE_REQUEST)
			requests->recipe = rows_recipe(tracer, window);
	requests->rings = requests->recipe ? runtime_add_ring_set(tracer->runtime, RING_USUAL)
					   : tracer_add_ring_set(tracer, REQUEST_RING_SIZE);
	requests->labeller = labeller_new();
	return NULL;
}

/* With at most two slots in three taken, a request all but always finds one. */
static struct error *create_table(struct requests *requests)
{
	u64 wanted = requests->watched ? requests->windows->plan->capacity * 3ULL / 2 : 0;

	for (requests->slot_count = 1; requests->slot_count < MIN(wanted, SLOTS_MAX);)
		requests->slot_count *= 2;
	TRY(area_init(&requests->area, "weir_requests",
		      sizeof(struct request_table) +
			      (requests->slot_count + 1) * sizeof(struct request_slot),
		      1));
	requests->table = area_copy(&requests->area, 0);
	return NULL;
}

static struct error *add_writer(struct requests *requests, const char *name, u32 size,
				const struct stream_writer **writer)
{
	struct tracer *tracer = requests->source.tracer;

	TRY(tracer_add_stream(tracer, requests->rings, name,
			      &(struct format){.size = FORMAT_PREFIX + size}, &no_stacks, writer));
	tracer->recording->streams.items[(*writer)->stream->index]->is_internal = true;
	return NULL;
}

static struct error *declare_requests(struct requests *requests)
{
	struct recording *recording = requests->source.tracer->recording;
	struct window_streams streams;

	window_streams_find(&streams, recording);
	for (enum window_group group = 0; group < GROUP_COUNT; group++)
		if (streams.of[STREAM_WINDOW][group])
			window_format_add_request(streams.of[STREAM_WINDOW][group]->format);
	return add_writer(requests, "weir:request", sizeof(struct request_facts), &requests->ended);
}

static struct error *declare_waits(struct requests *requests)
{
	struct recording *recording = requests->source.tracer->recording;

	requests->socket_waits =
		window_stream_declare(recording, STREAM_SOCKET, GROUP_SLOW, LABEL_STRING);
	return add_writer(requests, "weir:waited",
			  sizeof(struct wait_record) + sizeof(struct request_facts),
			  &requests->waits);
}

static struct error *requests_load(struct source *source)
{
	struct requests *requests = container_of(source, struct requests, source);

	vector_each(watched, &requests->windows->sets)
		if ((*watched)->planned && (*watched)->planned->source == SOURCE_REQUEST)
			requests->watched = *watched;
	/* A request is heard of only when it is read, and what delayed that is wanted too. */
	if (requests->watched)
		source->tracer->runtime->state->sampling =
			source->tracer->plan->request->sampling != TRISTATE_OFF;
	TRY(create_table(requests));
	if (requests->rings && requests->watched)
		TRY(declare_requests(requests));
	if (requests->rings && requests->windows->plan->off_cpu)
		TRY(declare_waits(requests));
	return request_programs_load(requests);
}

static void requests_add_stages(struct source *source)
{
	tracer_add_stage(source->tracer,
			 request_stage_new(container_of(source, struct requests, source)));
}

static void requests_free(struct source *source)
{
	struct requests *requests = container_of(source, struct requests, source);

	requests_forget_comms(requests);
	labeller_free(requests->labeller);
	buffer_deinit(&requests->raw);
	area_deinit(&requests->area);
}

const struct source_ops requests_source = {
	.plan = requests_plan,
	.load = requests_load,
	.add_stages = requests_add_stages,
	.free = requests_free,
};
