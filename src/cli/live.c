#include "cli/live.h"

#include "base/log.h"
#include "base/text.h"
#include "kernel/limits.h"
#include "output/histogram.h"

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
		    (is_idle && (text_after(stream->name, "weir:") || ++idle > IDLE_STREAMS_SHOWN)))
			continue;
		buffer_printf(out, "\n%12llu  %s", count.delivered, stream->name);
		if (count.lost)
			buffer_printf(out, ", and %llu lost", count.lost);
	}
	if (idle > IDLE_STREAMS_SHOWN)
		buffer_printf(out, "\n%12d  of %zu more events", 0, idle - IDLE_STREAMS_SHOWN);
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
	vector_each(line, capture_summary(live->capture))
		log_note("%s", *line);
	warn_of_losses(outcome);
}
