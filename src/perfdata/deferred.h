/*
 * With `perf record --call-graph fp,defer`, a sample in the kernel has a cookie in place of its
 * user frames, which follow when its thread returns to user space.
 *
 * The decoder gives such a sample the two user frames CONTEXT_DEFERRED and the cookie. It makes the
 * frames that follow a sample without a stream, whose period is the cookie.
 */
#pragma once

#include "event/sink.h"

#define CONTEXT_DEFERRED ((u64)-640)

/*
 * A stage for sorted events that joins the two. Those samples come late, but in their thread's
 * order.
 */
struct sink *chain_joiner_new(struct sink *next);
