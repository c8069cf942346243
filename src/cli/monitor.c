#include "cli/monitor.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "output/export/collector.h"
#include "output/export/metrics.h"
#include "output/export/otlp.h"

#include <errno.h>
#include <sys/stat.h>

/* node_exporter runs as a user of its own, and the file holds nothing of any request. */
#define METRICS_MODE 0644

struct monitor {
	struct part_listener listener;
	struct span_output output;
	char *service; /* or NULL */

	struct metrics *metrics; /* NULL without --metrics-file */
	struct destination metrics_file;
	struct collector *collector; /* NULL without --otlp */
	otlp_pairs resource;
};

struct error *monitor_publish(struct monitor *monitor)
{
	struct destination *file = &monitor->metrics_file;
	SCOPED(buffer_deinit) struct buffer text = {};
	AUTO_CLOSE int fd = -1;

	if (!monitor->metrics)
		return NULL;
	if (monitor->collector)
		metrics_set_dropped_spans(monitor->metrics, collector_dropped(monitor->collector));
	metrics_write(&text, monitor->metrics);
	TRY(destination_open_draft(file, &fd));
	if (fchmod(fd, METRICS_MODE))
		return error_errno(errno, "cannot write %s", file->path);
	TRY(file_write_all(fd, file->path, text.data, text.size));
	return destination_publish(file, false);
}

static void post(struct span_output *output, struct buffer *request, u64 spans)
{
	collector_send(container_of(output, struct monitor, output)->collector, request, spans);
}

static struct error *hear(struct part_listener *listener, const struct finished_part *part)
{
	struct monitor *monitor = container_of(listener, struct monitor, listener);

	if (!part->job->analysis)
		TRY(job_analyze(part->job, &(struct analysis_options){}));
	if (monitor->collector)
		export_otlp(&monitor->output, part->job->analysis, &monitor->resource);
	if (!monitor->metrics)
		return NULL;
	metrics_add_results(monitor->metrics, part->results);
	metrics_add_causes(monitor->metrics, part->job->analysis);

	/* The counts are cumulative, so the next part makes up for a failure. */
	AUTO(error_free) struct error *error = monitor_publish(monitor);

	if (error)
		log_warning("%s", error->message);
	return NULL;
}

/* "system.slice/nginx.service" is nginx. */
static char *name_service(const char *cgroup)
{
	const char *given = getenv("OTEL_SERVICE_NAME");

	if (given && *given)
		return xstrdup(given);
	if (!cgroup || !*basename(cgroup))
		return NULL;

	const char *name = basename(cgroup);

	return xstrndup(name,
			strlen(name) - (text_ends_with(name, ".service") ? strlen(".service") : 0));
}

struct error *monitor_new(const struct monitor_settings *settings, const char *cgroup,
			  struct monitor **result)
{
	AUTO(monitor_free)
	struct monitor *monitor = NEW(struct monitor, {hear}, {post}, name_service(cgroup));

	if (settings->metrics_path) {
		monitor->metrics = metrics_new(monitor->service);
		TRY(destination_init(&monitor->metrics_file, settings->metrics_path));
		if (monitor->metrics_file.stream >= 0)
			return error_usage("--metrics-file needs a file, which %s is not",
					   monitor->metrics_file.path);
	}
	if (settings->otlp_url) {
		TRY(otlp_resource_init(&monitor->resource, monitor->service));
		TRY(collector_new(settings->otlp_url, &monitor->collector));
	}
	*result = TAKE(monitor);
	return NULL;
}

void monitor_free(struct monitor *monitor)
{
	if (!monitor)
		return;
	if (monitor->metrics)
		destination_deinit(&monitor->metrics_file);
	metrics_free(monitor->metrics);
	collector_free(monitor->collector);
	otlp_pairs_deinit(&monitor->resource);
	free(monitor->service);
	free(monitor);
}

struct part_listener *monitor_listener(struct monitor *monitor)
{
	return &monitor->listener;
}

struct error *monitor_finish(struct monitor *monitor)
{
	if (monitor->collector)
		collector_finish(monitor->collector);
	return monitor_publish(monitor);
}

const struct option monitor_options[] = {
	{0, "metrics-file", "FILE", "rewrite FILE with counts for Prometheus, after each part",
	 set_text, offsetof(struct monitor_settings, metrics_path)},
	{0, "otlp", "URL", "post each slow request to an OpenTelemetry collector", set_text,
	 offsetof(struct monitor_settings, otlp_url)},
	{},
};
