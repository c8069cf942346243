#include "capture/sources.h"

/* A source follows those that it builds on. */
static const struct source_ops *const all_sources[] = {
	&lineage_source,  &rows_source,	   &probes_source, /* other tools take a file's first
						stream, the sampler, for its main one */
	&syscalls_source, &windows_source, &goroutines_source, &requests_source, &scriptlets_source,
};

static void add_stages(struct tracer *tracer, bool last_ones)
{
	vector_each(source, &tracer->sources)
		if ((*source)->ops->add_stages && (*source)->ops->stages_come_last == last_ones)
			(*source)->ops->add_stages(*source);
}

struct error *sources_load(struct tracer *tracer)
{
	for (size_t i = 0; i < ARRAY_SIZE(all_sources); i++)
		TRY(all_sources[i]->plan(tracer));
	TRY(runtime_create_rings(tracer->runtime, tracer->plan->request->ring_size));
	vector_each(source, &tracer->sources)
		TRY((*source)->ops->load(*source));
	add_stages(tracer, false);
	add_stages(tracer, true);
	return NULL;
}

void sources_poll(struct tracer *tracer)
{
	vector_each(source, &tracer->sources)
		if ((*source)->ops->poll)
			(*source)->ops->poll(*source);
}

void sources_end_epoch(struct tracer *tracer, u64 time)
{
	vector_each(source, &tracer->sources)
		if ((*source)->ops->end_epoch)
			(*source)->ops->end_epoch(*source, time);
}

void sources_describe_epoch(struct tracer *tracer, struct epoch *epoch)
{
	vector_each(source, &tracer->sources)
		if ((*source)->ops->describe_epoch)
			(*source)->ops->describe_epoch(*source, epoch);
}

void sources_finish(struct tracer *tracer)
{
	vector_each(source, &tracer->sources)
		if ((*source)->ops->finish)
			(*source)->ops->finish(*source);
}
