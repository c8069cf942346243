#include "output/export/collector.h"

#include "base/clock.h"
#include "base/http.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/units.h"
#include "output/export/otlp_input.h"

#include <sys/queue.h>

#define ATTEMPT_TIMEOUT (10 * SECOND)
#define FIRST_PAUSE (500 * MILLISECOND)
#define LONGEST_PAUSE (30 * SECOND)
#define RETRY_FOR (300 * SECOND)
#define LAST_CHANCE (5 * SECOND)
#define NEVER ((u64)INT64_MAX)
#define TLS_STACK_SIZE (2 * MIB)

struct parcel {
	struct buffer body;
	u64 spans;
	STAILQ_ENTRY(parcel) link;
};

struct collector {
	char *url;
	struct http *http;
	bool has_secrets;
	struct thread thread;
	char *complaint; /* the latest, which is not repeated; the thread's own */

	pthread_mutex_t lock; /* over the rest */
	pthread_cond_t changed;
	STAILQ_HEAD(, parcel) queue;
	u64 queued_bytes;
	u64 spans, dropped;
	u64 deadline; /* NEVER until the run ends */
};

/* What came of one attempt. */
struct delivery {
	bool may_retry;
	u64 pause; /* that the collector asks for, or 0 */
	u64 rejected;
	char *complaint; /* or NULL */
};

static void parcel_free(struct parcel *parcel)
{
	buffer_deinit(&parcel->body);
	free(parcel);
}

static struct delivery read_success(const struct collector *collector, const struct parcel *parcel,
				    const struct buffer *body)
{
	struct otlp_reply reply;

	if (!otlp_parse_reply((struct bytes){(const u8 *)body->data, body->size}, &reply))
		return (struct delivery){.rejected = parcel->spans,
					 .complaint = xstrdup("its answer is not OTLP")};
	if (!reply.rejected && !reply.message.size)
		return (struct delivery){};

	/* A collector may quote the headers that it was sent. */
	int shown = collector->has_secrets ? 0 : (int)MIN(reply.message.size, 200);

	return (struct delivery){
		.rejected = MIN(reply.rejected, parcel->spans),
		.complaint = xasprintf(
			"it %s%s%.*s", reply.rejected ? "rejects spans" : "has a warning",
			shown ? ": " : "", shown, shown ? (const char *)reply.message.data : ""),
	};
}

static struct delivery attempt(struct collector *collector, const struct parcel *parcel)
{
	SCOPED(http_reply_deinit) struct http_reply reply = {};
	AUTO(error_free)
	struct error *error = http_post(collector->http, &parcel->body, ATTEMPT_TIMEOUT, &reply);

	if (error)
		return (struct delivery){!reply.status, 0, parcel->spans, xstrdup(error->message)};
	if (reply.status / 100 == 2)
		return read_success(collector, parcel, &reply.body);
	return (struct delivery){
		reply.status == 429 || (reply.status >= 502 && reply.status <= 504),
		reply.retry_after,
		parcel->spans,
		xasprintf("it answers with the status %ld", reply.status),
	};
}

/* Takes COMPLAINT. */
static void complain(struct collector *collector, char *complaint)
{
	if (complaint && !text_is(complaint, collector->complaint ?: ""))
		log_warning("the collector at %s: %s", collector->url, complaint);
	free(collector->complaint);
	collector->complaint = complaint;
}

/* False, and at once, if the run's last chance is over by TIME. */
static bool pause_until(struct collector *collector, u64 time)
{
	struct timespec until = {(time_t)(time / SECOND), (long)(time % SECOND)};

	pthread_mutex_lock(&collector->lock);
	while (time < collector->deadline && clock_now() < time)
		pthread_cond_clockwait(&collector->changed, &collector->lock, CLOCK_MONOTONIC,
				       &until);

	bool is_in_time = time < collector->deadline;

	pthread_mutex_unlock(&collector->lock);
	return is_in_time;
}

/* Returns how many of its spans did not arrive. */
static u64 deliver(struct collector *collector, const struct parcel *parcel)
{
	u64 give_up = clock_now() + RETRY_FOR, next = clock_now();

	for (u64 pause = FIRST_PAUSE; next < give_up && pause_until(collector, next);
	     pause = MIN(2 * pause, LONGEST_PAUSE)) {
		struct delivery delivery = attempt(collector, parcel);

		complain(collector, delivery.complaint);
		if (!delivery.may_retry)
			return delivery.rejected;
		/* Chance keeps a fleet from coming back all at once. */
		next = clock_now() +
		       MAX(delivery.pause, pause / 2 + clock_now() / MICROSECOND * 7919 % pause);
	}
	return parcel->spans;
}

static void work(void *argument)
{
	struct collector *collector = argument;

	pthread_mutex_lock(&collector->lock);
	while (!STAILQ_EMPTY(&collector->queue) || collector->deadline == NEVER) {
		struct parcel *parcel = STAILQ_FIRST(&collector->queue);

		if (!parcel) {
			pthread_cond_wait(&collector->changed, &collector->lock);
			continue;
		}
		STAILQ_REMOVE_HEAD(&collector->queue, link);
		pthread_mutex_unlock(&collector->lock);

		u64 dropped = deliver(collector, parcel);

		pthread_mutex_lock(&collector->lock);
		collector->dropped += dropped;
		collector->queued_bytes -= parcel->body.size;
		parcel_free(parcel);
	}
	pthread_mutex_unlock(&collector->lock);
}

static struct error *add_headers(struct collector *collector)
{
	SCOPED(otlp_pairs_deinit) otlp_pairs headers = {};

	TRY(otlp_pairs_from("OTEL_EXPORTER_OTLP_HEADERS", &headers));
	vector_each(header, &headers)
		TRY(error_prefix(http_add_header(collector->http, header->key, header->value),
				 "OTEL_EXPORTER_OTLP_HEADERS, item %td",
				 header - headers.items + 1));
	collector->has_secrets = headers.count;
	return http_add_header(collector->http, "Content-Type", "application/x-protobuf");
}

struct error *collector_new(const char *url, struct collector **collector)
{
	/* The command line is in the recording, and the URL in warnings. */
	if (strpbrk(url, "@?#"))
		return error_hint(
			error_usage("the URL of --otlp may have no user, password or query"),
			"put credentials in OTEL_EXPORTER_OTLP_HEADERS");

	const char *path = text_ends_with(url, "/v1/traces") ? ""
			   : text_ends_with(url, "/")	     ? "v1/traces"
							     : "/v1/traces";
	AUTO(collector_free)
	struct collector *fresh = NEW(struct collector, xasprintf("%s%s", url, path),
				      .lock = PTHREAD_MUTEX_INITIALIZER,
				      .changed = PTHREAD_COND_INITIALIZER, .deadline = NEVER);

	STAILQ_INIT(&fresh->queue);
	TRY(error_prefix(http_new(fresh->url, &fresh->http), "--otlp"));
	TRY(add_headers(fresh));
	fresh->thread.stack_size = TLS_STACK_SIZE;
	TRY(thread_start(&fresh->thread, "weir-otlp", work, fresh));
	*collector = TAKE(fresh);
	return NULL;
}

void collector_finish(struct collector *collector)
{
	if (!collector->thread.function)
		return;
	pthread_mutex_lock(&collector->lock);
	collector->deadline = clock_now() + LAST_CHANCE;
	http_set_deadline(collector->http, collector->deadline);
	pthread_cond_signal(&collector->changed);
	pthread_mutex_unlock(&collector->lock);
	thread_join(&collector->thread);
	if (collector->dropped)
		log_warning("%s of %s spans did not reach the collector",
			    show_count(collector->dropped).text, show_count(collector->spans).text);
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	collector_finish(collector);
	http_free(collector->http);
	free(collector->complaint);
	free(collector->url);
	free(collector);
}

void collector_send(struct collector *collector, struct buffer *request, u64 spans)
{
	pthread_mutex_lock(&collector->lock);
	collector->spans += spans;
	if (collector->queued_bytes + request->size > COLLECTOR_QUEUE_MAX) {
		collector->dropped += spans;
		buffer_deinit(request);
	} else {
		struct parcel *parcel = NEW(struct parcel, *request, spans);

		collector->queued_bytes += request->size;
		STAILQ_INSERT_TAIL(&collector->queue, parcel, link);
		pthread_cond_signal(&collector->changed);
	}
	*request = (struct buffer){};
	pthread_mutex_unlock(&collector->lock);
}

u64 collector_dropped(struct collector *collector)
{
	pthread_mutex_lock(&collector->lock);

	u64 dropped = collector->dropped;

	pthread_mutex_unlock(&collector->lock);
	return dropped;
}
