/* Posting to one URL, with libcurl. No redirection is followed, so headers go nowhere else. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define HTTP_REPLY_MAX (64 * KIB)

struct http;

struct http_reply {
	long status;	 /* 0 if none came */
	u64 retry_after; /* nanoseconds, or 0 */
	struct buffer body;
};

void http_reply_deinit(struct http_reply *reply);

struct error *http_new(const char *url, struct http **result);
void http_free(struct http *http);
DEFINE_AUTO(struct http *, http_free)

/* An error repeats neither of the two, as they may be secret. */
struct error *http_add_header(struct http *http, const char *name, const char *value);
/* From any thread: a post that is under way at TIME fails within a second. */
void http_set_deadline(struct http *http, u64 time);

struct error *http_post(struct http *http, const struct buffer *body, u64 timeout,
			struct http_reply *reply);
