/* The kernel's records as events, whatever sample_type perf asked for. */
#pragma once

#include "perfdata/catalog.h"

enum decoded {
	DECODED_EVENT,
	DECODED_NOTHING, /* a kind of record that has no event */
	DECODED_ORPHAN,	 /* a sample of no stream in the file */
	DECODED_DAMAGE,
};

/* RECORD is whole, has its header and is 8-byte aligned. EVENT borrows from it. */
enum decoded decode_record(const struct catalog *catalog, struct bytes record, struct event *event);
