/* Connections on which %request timed nothing, or perhaps not all. A recording has their counts. */
#pragma once

#include "event/recording.h"

enum untimed {
	UNTIMED_HTTP2,
	UNTIMED_WEBSOCKET,
	UNTIMED_SUBSCRIPTION,
	UNTIMED_REPLICATION,
	UNTIMED_OLD_TLS,
	UNTIMED_LATE_WRITES,
	UNTIMED_COUNT,
};

/* NAME is the window's. */
void untimed_set_total(struct recording *recording, const char *name, enum untimed kind, u64 count);
u64 untimed_total(const struct recording *recording, const char *name, enum untimed kind);

/* A new clause that says so of COUNT connections; NULL if that is 0. */
char *untimed_describe(enum untimed kind, u64 count);
