/*
 * What the parts of a run with %request share.
 *
 *     programs -> request stage -> watcher -> ...
 *
 * The programs count a request when its connection is next read or closed. The stage sweeps their
 * table for the rest: replies on connections that have gone quiet, and requests that hang. It is
 * the only code that sees a request's bytes, and it hands on nothing of them but the label.
 */
#pragma once

#include "abi/request.h"
#include "base/table.h"
#include "capture/rows/rows.h"
#include "capture/windows/run.h"
#include "protocols/protocols.h"

#define SOCKET_READ_TRACEPOINT "sock_recv_length"

struct requests {
	struct source source;
	struct windows *windows;
	struct watched_set *watched;	 /* NULL if other windows only want to know their peers */
	const struct row_recipe *recipe; /* with --by, for which every request is sent; or NULL */
	const struct ring_set *rings;
	struct area area;
	struct request_table *table; /* in `area` */
	u32 slot_count;

	/* Each is NULL if the run has no use for it. */
	const struct stream_writer *ended, *waits;
	const struct stream *socket_waits;

	struct labeller *labeller;
	struct table comms; /* of peers, by pid */
	struct buffer raw;
};

struct error *request_programs_load(struct requests *requests);

struct sink *request_stage_new(struct requests *requests);

bool reply_is_unfinished(const struct request_facts *facts);
/* These send the events that a record stands for to NEXT, and a window to the judge. */
struct error *request_hand_on(struct requests *requests, const struct request_facts *facts, u32 cpu,
			      struct sink *next);
struct error *wait_hand_on(struct requests *requests, const struct event *record,
			   struct sink *next);

/* Counts the requests that were timed, but whose records were lost, in the last row. */
void requests_complete_rows(const struct requests *requests);

void requests_forget_comms(struct requests *requests);

/* Says what was not timed, and why if that is all. */
void requests_summarize(const struct requests *requests);
/* Keeps the counts that a report needs for its caveats in the recording. */
void requests_set_totals(const struct requests *requests);
