#include "capture/counters.h"

struct error *counters_open(counter_vector *counters, const struct plan *plan,
			    struct perf_event_attr attr, struct perf_target target)
{
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	vector_each(sampler, &plan->counters) {
		struct open_counter counter = {*sampler};

		/* Of a hybrid processor, this is the one kind of core that the kernel prefers. */
		attr.type = counter.sampler->type;
		attr.config = counter.sampler->config;
		TRY(perf_open(&attr, target, counter.sampler->name, &counter.fd));
		vector_push(counters, counter);
	}
	return NULL;
}

void counters_deinit(counter_vector *counters)
{
	vector_each(counter, counters)
		close(counter->fd);
	vector_deinit(counters);
}

u64 counters_read(const counter_vector *counters, const struct sampler *sampler)
{
	u64 sum = 0;

	vector_each(counter, counters) {
		struct {
			u64 value, enabled, running;
		} reading;

		if (counter->sampler == sampler &&
		    read(counter->fd, &reading, sizeof(reading)) == sizeof(reading) &&
		    reading.running)
			sum += (unsigned __int128)reading.value * reading.enabled / reading.running;
	}
	return sum;
}
