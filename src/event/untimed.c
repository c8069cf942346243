#include "event/untimed.h"

#include "base/units.h"
#include "event/window.h"

static const struct {
	const char *total;
	const char *remark; /* follows "3 connections" */
} kinds[UNTIMED_COUNT] = {
	[UNTIMED_HTTP2] = {"http2", "went untimed, as HTTP/2 does not take turns"},
	[UNTIMED_WEBSOCKET] = {"upgraded", "went untimed, as a WebSocket does not take turns"},
	[UNTIMED_SUBSCRIPTION] = {"subscribed",
				  "went untimed, as a subscription does not take turns"},
	[UNTIMED_REPLICATION] = {"replicating", "went untimed, as replication does not take turns"},
	[UNTIMED_OLD_TLS] = {"old_tls",
			     "had begun TLS before the run, so weir cannot rule out HTTP/2, "
			     "which it would time wrongly"},
	[UNTIMED_LATE_WRITES] = {"late_writes", "got bytes after a pause of 2 s or more, which "
						"count as no part of the reply before it"},
};

void untimed_set_total(struct recording *recording, const char *name, enum untimed kind, u64 count)
{
	window_set_total(recording, name, kinds[kind].total, count);
}

u64 untimed_total(const struct recording *recording, const char *name, enum untimed kind)
{
	return window_total(recording, name, kinds[kind].total);
}

char *untimed_describe(enum untimed kind, u64 count)
{
	if (!count)
		return NULL;
	return xasprintf("%s connection%s %s", show_count(count).text, count == 1 ? "" : "s",
			 kinds[kind].remark);
}
