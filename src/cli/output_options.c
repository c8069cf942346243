#include "cli/output_options.h"

#include "base/text.h"
#include "base/units.h"
#include "perfdata/writer.h"

#define MAX_COMPRESSION_LEVEL 22

static struct error *set_compression(void *target, const char *value)
{
	u64 level = 1;

	if (value)
		TRY(parse_number(value, &level));
	if (level > MAX_COMPRESSION_LEVEL)
		return error_usage("the highest level is %d", MAX_COMPRESSION_LEVEL);
	*(u32 *)target = level;
	return NULL;
}

/* As in perf, a lone 'm' is minutes and 'M' megabytes. */
static struct error *add_switch_reason(struct switching *switching, const char *reason)
{
	AUTO_FREE char *spelled =
		xasprintf("%s%s", reason, text_ends_with(reason, "m") ? "in" : "");
	u64 size = 0, interval = 0;
	AUTO(error_free) struct error *not_size = parse_size(spelled, &size);
	AUTO(error_free) struct error *not_time = parse_duration(spelled, &interval);

	if (text_is(reason, "signal"))
		switching->on_trigger = true;
	else if (!not_size && size)
		switching->size = size;
	else if (!not_time && interval)
		switching->interval = interval;
	else
		return error_usage("'%s' is not a size (64M), a duration (10min) or 'signal'",
				   reason);
	return NULL;
}

static struct error *set_switching(void *target, const char *value)
{
	AUTO_FREE char *reasons = xstrdup(value ?: "signal");

	for (char *rest = reasons; rest;)
		TRY(add_switch_reason(target, strsep(&rest, ",")));
	return NULL;
}

#define AT(member) offsetof(struct writer_options, member)

const struct option output_options[] = {
	{'o', "output", "FILE", "the recording (default perf.data); - is standard output", set_text,
	 AT(path)},
	{'z', "compression-level", "[LEVEL]", "compress with zstd, at level 1 unless given",
	 set_compression, AT(compression_level)},
	{0, "max-size", "SIZE", "stop when this much has been written", set_size, AT(max_size)},
	{0, "switch-output", "[SIZE|TIME|signal]",
	 "begin a new file after that much, that long, or on SIGUSR2 (the default)", set_switching,
	 AT(switching)},
	{0, "switch-max-files", "N", "keep only the last N of those files", set_positive,
	 AT(max_parts)},
	{},
};
