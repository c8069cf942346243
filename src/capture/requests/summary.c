/* What a run says of the traffic that %request did not time. */
#include "base/log.h"
#include "base/units.h"
#include "capture/requests/run.h"
#include "event/untimed.h"
#include "kernel/sockets.h"
#include "runtime/histogram.h"

#define PORTS_SHOWN 5
#define TRY_OTHER_WINDOWS \
	"Time its handler with --window FUNCTION, or its event loop with --window %loop"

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

static bool saw_streams(const struct requests *requests)
{
	for (enum request_counter stream = SEEN_HTTP2; stream <= SEEN_REPLICATION; stream++)
		if (seen(requests, stream))
			return true;
	return false;
}

static void add_ports(struct buffer *out, const id_vector *ports)
{
	buffer_add_text(out, ports->count == 1 ? "port" : "ports");
	for (size_t i = 0; i < MIN(ports->count, PORTS_SHOWN); i++)
		buffer_printf(out, "%s %u", i ? "," : "", ports->items[i]);
	if (ports->count > PORTS_SHOWN)
		buffer_add_text(out, " and more");
}

/* What the scope did instead, and what to try. */
static void explain_silence(struct buffer *out, const struct requests *requests)
{
	const struct plan *plan = requests->source.tracer->plan;
	SCOPED(socket_survey_deinit) struct socket_survey survey;
	bool has_served = requests->table->connections > seen(requests, SEEN_CALLER);

	socket_survey_init(&survey, plan->members.count ? &plan->members : &plan->scope.ids);
	if (saw_streams(requests)) {
		buffer_add_text(out, "its connections do not take turns. " TRY_OTHER_WINDOWS);
	} else if (seen(requests, SEEN_OTHER_PORT)) {
		buffer_add_text(out, "all that came went elsewhere than to --port. Leave that out");
	} else if (survey.waiting && !has_served) {
		buffer_printf(out,
			      "the server seems stuck, with %s connection%s unread. "
			      "'weir record -g --off-cpu' shows what it does instead",
			      show_count(survey.waiting).text, survey.waiting == 1 ? "" : "s");
	} else if (seen(requests, SEEN_DATAGRAM) && !survey.listening.count) {
		buffer_add_text(out,
				"it reads UDP datagrams, which are not timed. " TRY_OTHER_WINDOWS);
	} else if (survey.listening.count) {
		buffer_add_text(out, "nothing was asked on its TCP ");
		add_ports(out, &survey.listening);
		buffer_add_text(out, ". Run weir while the server has work");
	} else if (survey.bound.count) {
		buffer_add_text(out, "it listens only on UDP ");
		add_ports(out, &survey.bound);
		buffer_add_text(out, ", and datagrams are not timed. " TRY_OTHER_WINDOWS);
	} else if (seen(requests, SEEN_CALLER) && !has_served) {
		buffer_add_text(out,
				"it used only connections that it opened itself, as a client does. "
				"Give -p its server, or time its work with --window FUNCTION");
	} else {
		buffer_add_text(out,
				"it read no request from any socket. If it is a server, run weir "
				"while it has work; if not, time its work with --window FUNCTION");
	}
}

void requests_summarize(const struct requests *requests)
{
	struct tracer *tracer = requests->source.tracer;
	const char *name = requests->watched->durations->name;
	struct histogram_counts counts;

	histogram_area_read(&requests->watched->set.durations, &counts);
	if (!histogram_count(&counts) && !watched_incomplete(requests->watched)) {
		SCOPED(buffer_deinit) struct buffer reason = {};

		explain_silence(&reason, requests);
		log_warning("no request was served: %s", buffer_text(&reason));
	}
	for (enum untimed kind = 0; kind < UNTIMED_COUNT; kind++) {
		AUTO_FREE char *remark = untimed_describe(kind, seen(requests, (int)kind));

		if (remark)
			vector_push(&tracer->summary, xasprintf("%s: %s", name, remark));
	}
	if (seen(requests, SEEN_UNRECORDED_WAIT))
		log_detail("%s: %s waits on sockets were left out, as so many were as long", name,
			   show_count(seen(requests, SEEN_UNRECORDED_WAIT)).text);
}
