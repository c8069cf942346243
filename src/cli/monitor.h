/* Feeds each finished part to the systems that a fleet already runs: --metrics-file and --otlp. */
#pragma once

#include "cli/finisher.h"
#include "cli/options.h"
#include "plan/request.h"

struct monitor_settings {
	const char *metrics_path;
	const char *otlp_url;
};

extern const struct option monitor_options[];

struct monitor;

static inline bool monitor_is_wanted(const struct monitor_settings *settings)
{
	return settings->metrics_path || settings->otlp_url;
}

/*
 * Checks all that it can, and writes and sends nothing. CGROUP, that of -G or NULL, names the
 * service.
 */
struct error *monitor_new(const struct monitor_settings *settings, const char *cgroup,
			  struct monitor **result);
void monitor_free(struct monitor *monitor);
DEFINE_AUTO(struct monitor *, monitor_free)

struct part_listener *monitor_listener(struct monitor *monitor);
/* Writes the metrics, which are all 0 until a part has come. */
struct error *monitor_publish(struct monitor *monitor);
/* After the last part. */
struct error *monitor_finish(struct monitor *monitor);
