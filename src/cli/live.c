#include "cli/live.h"

#include "base/log.h"
#include "base/text.h"
#include "kernel/limits.h"
#include "output/histogram.h"
#include "output/meaning.h"
#include "output/printer.h"
#include "output/value.h"

struct error *live_init(struct live *live, struct request *request, enum mode mode, char **command)
{
	request->mode = mode;
	request->command = command;
	limits_raise();
	*live = (struct live){kernel_new()};
	TRY(plan_new(request, live->kernel, &live->plan));
	return capture_new(live->plan, &live->capture);
}

void live_deinit(struct live *live)
{
	capture_free(live->capture);
	plan_free(live->plan);
	kernel_free(live->kernel);
}

struct error *live_run(struct live *live, struct sink *sink, int *status)
{
	struct error *error = capture_run(live->capture, sink);

	log_status_clear();
	*status = capture_outcome(live->capture)->status;
	return error;
}

#define IDLE_STREAMS_SHOWN 8
#define MAP_ENTRIES_SHOWN 20

/* A glob can make hundreds of streams that never fire, and weir's own are mostly empty. */
static void add_stream_counts(struct buffer *out, const struct recording *recording,
			      const struct stream_count *counts)
{
	size_t idle = 0;

	vector_each(entry, &recording->streams) {
		const struct stream *stream = *entry;
		struct stream_count count = counts[stream->index];
		bool is_idle = !count.delivered && !count.lost;

		if ((stream->is_internal && !count.lost) || text_is(stream->name, LOST_STREAM) ||
		    (is_idle && text_after(stream->name, MAP_STREAM_PREFIX)) ||
		    (is_idle && (text_after(stream->name, "weir:") || ++idle > IDLE_STREAMS_SHOWN)))
			continue;
		buffer_printf(out, "\n%12llu  %s", count.delivered, stream->name);
		if (count.lost)
			buffer_printf(out, ", and %llu lost", count.lost);
	}
	if (idle > IDLE_STREAMS_SHOWN)
		buffer_printf(out, "\n%12d  of %zu more events", 0, idle - IDLE_STREAMS_SHOWN);
}

static void add_map_entry(struct buffer *out, struct symbolizer *symbolizer,
			  const struct event *entry)
{
	buffer_add_text(out, "  ");
	if (entry->cpu != NO_TASK)
		buffer_printf(out, "on CPU %u: ", entry->cpu);
	fields_add_text(out, entry->stream->format, entry->sample.raw);
	buffer_add_char(out, '\n');
	fields_add_bars(out, entry->stream->format, entry->sample.raw);
	if (entry->stream->has_stacks)
		stack_add_text(out, symbolizer_stack(symbolizer, entry));
}

static void print_maps(const struct recording *recording, const struct outcome *outcome)
{
	AUTO(symbolizer_free)
	struct symbolizer *symbolizer = symbolizer_new(recording, &(struct symbolizer_options){});
	struct event *const *entries = outcome->map_entries.items;

	for (size_t first = 0, count; first < outcome->map_entries.count; first += count) {
		SCOPED(buffer_deinit) struct buffer text = {};

		for (count = 1; first + count < outcome->map_entries.count &&
				entries[first + count]->stream == entries[first]->stream;)
			count++;
		for (size_t i = 0; i < MIN(count, MAP_ENTRIES_SHOWN); i++)
			add_map_entry(&text, symbolizer, entries[first + i]);
		if (count > MAP_ENTRIES_SHOWN)
			buffer_printf(
				&text,
				"  and %zu more, which 'weir trace' and 'weir script' print\n",
				count - MAP_ENTRIES_SHOWN);
		log_note("%s:\n%.*s", entries[first]->stream->name, (int)text.size - 1, text.data);
	}
}

static void warn_of_losses(const struct outcome *outcome)
{
	if (outcome->lost > outcome->lost_sideband)
		log_warning(
			"%llu events were lost to full rings; a larger -m or a narrower filter helps",
			outcome->lost - outcome->lost_sideband);
	if (outcome->lost_sideband)
		log_warning(
			"%llu records of mappings and tasks were lost, so names may be missing; -m 16M gives them the most room",
			outcome->lost_sideband);
	if (outcome->late)
		log_warning("%llu events came late, and are out of order", outcome->late);
}

void live_print_summary(const struct live *live, const char *headline)
{
	const struct recording *recording = capture_recording(live->capture);
	const struct outcome *outcome = capture_outcome(live->capture);
	SCOPED(buffer_deinit) struct buffer text = {};

	if (headline) {
		add_stream_counts(&text, recording, outcome->streams);
		log_note("%s%s", headline, buffer_text(&text));
	}
	vector_each(histogram, &recording->histograms) {
		if ((*histogram)->is_duration || live->plan->request->mode == MODE_STAT)
			continue;
		text.size = 0;
		histogram_add_text(&text, *histogram);
		log_note("%.*s", (int)text.size - 1, text.data);
	}
	if (outcome->map_entries.count && live->plan->request->mode != MODE_TRACE)
		print_maps(recording, outcome);
	vector_each(line, capture_summary(live->capture))
		log_note("%s", *line);
	warn_of_losses(outcome);
}
