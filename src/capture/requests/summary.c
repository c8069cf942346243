/* What a run says of the traffic that %request did not time. */
#include "base/log.h"
#include "base/units.h"
#include "capture/requests/run.h"
#include "event/untimed.h"
#include "runtime/histogram.h"

_Static_assert((int)SEEN_UNASKED == UNTIMED_LATE_WRITES && UNTIMED_COUNT == SEEN_UNASKED + 1,
	       "the programs' first counters are the kinds of untimed traffic");

static u64 seen(const struct requests *requests, enum request_counter counter)
{
	return __atomic_load_n(&requests->table->counters[counter], __ATOMIC_RELAXED);
}

void requests_set_totals(const struct requests *requests)
{
	for (enum untimed kind = 0; kind < UNTIMED_COUNT; kind++)
		if (seen(requests, (int)kind))
			untimed_set_total(requests->source.tracer->recording,
					  requests->watched->durations->name, kind,
					  seen(requests, (int)kind));
}

static const char *explain_silence(const struct requests *requests)
{
	for (enum request_counter stream = SEEN_HTTP2; stream <= SEEN_REPLICATION; stream++)
		if (seen(requests, stream))
			return "its connections do not take turns. Time its handler with "
			       "--window FUNCTION, or its event loop with --window %loop";
	if (seen(requests, SEEN_OTHER_PORT))
		return "it served only other ports than those of --port. Leave that out to time them";
	if (requests->table->connections > seen(requests, SEEN_CALLER))
		return "it accepted connections, but none of them asked for anything. Run weir while "
		       "the server has work";
	if (seen(requests, SEEN_DATAGRAM))
		return "it read UDP datagrams, which are not timed. Time its handler with "
		       "--window FUNCTION, or its event loop with --window %loop";
	if (seen(requests, SEEN_CALLER))
		return "it used only connections that it opened itself, as a client or a queue's "
		       "worker does. Give -p its server, or time its work with --window FUNCTION";
	return "it read from no socket. If it is a server, run weir while it has work; otherwise "
	       "time a function with --window FUNCTION, or profile it with 'weir record -g'";
}

void requests_summarize(const struct requests *requests)
{
	struct tracer *tracer = requests->source.tracer;
	const char *name = requests->watched->durations->name;
	struct histogram_counts counts;

	histogram_area_read(&requests->watched->set.durations, &counts);
	if (!histogram_count(&counts) && !watched_incomplete(requests->watched))
		log_warning("no request came to the process: %s", explain_silence(requests));
	for (enum untimed kind = 0; kind < UNTIMED_COUNT; kind++) {
		AUTO_FREE char *remark = untimed_describe(kind, seen(requests, (int)kind));

		if (remark)
			vector_push(&tracer->summary, xasprintf("%s: %s", name, remark));
	}
	if (seen(requests, SEEN_UNRECORDED_WAIT))
		log_detail("%s: %s waits on sockets were left out, as so many were as long", name,
			   show_count(seen(requests, SEEN_UNRECORDED_WAIT)).text);
}
