#include "base/http.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <sys/auxv.h>

/* It is loaded when a URL is given: with TLS behind it, it would slow every start of weir. */
#define LIBRARY "libcurl.so.4"
#define FUNCTIONS(each)                                                                            \
	each(easy_init) each(easy_cleanup) each(easy_setopt) each(easy_perform) each(easy_getinfo) \
		each(easy_strerror) each(slist_append) each(slist_free_all)

#undef curl_easy_setopt
#undef curl_easy_getinfo

struct http {
#define DECLARE(name) __typeof__(curl_##name) *(name);
	FUNCTIONS(DECLARE)
	CURL *handle;
	struct curl_slist *headers;
	u64 deadline;
};

void http_reply_deinit(struct http_reply *reply)
{
	buffer_deinit(&reply->body);
}

static struct error *load(struct http *http)
{
	if (!getauxval(AT_BASE))
		return error_hint(error_new("the static program has no HTTP"),
				  "use the Debian package, or post what 'weir export' writes");

	void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_NODELETE);

	if (!library)
		return error_hint(error_new("%s", dlerror()), "install libcurl4");
#define FIND(name) http->name = dlsym(library, "curl_" #name);
	FUNCTIONS(FIND)
	http->handle = http->easy_init();
	return http->handle ? NULL : error_new("libcurl cannot start");
}

static size_t take_body(char *data, size_t one, size_t size, void *body)
{
	if (((struct buffer *)body)->size + size > HTTP_REPLY_MAX)
		return 0;
	buffer_add(body, data, size);
	return size;
}

static int is_past_deadline(void *http, curl_off_t to_receive, curl_off_t received,
			    curl_off_t to_send, curl_off_t sent)
{
	return clock_now() >= __atomic_load_n(&((struct http *)http)->deadline, __ATOMIC_RELAXED);
}

struct error *http_new(const char *url, struct http **result)
{
	const char *host = text_after(url, "http://") ?: text_after(url, "https://");

	if (!host || strchr("/:", *host) || strpbrk(host, " \t\r\n"))
		return error_usage("'%s' is not a URL such as http://localhost:4318", url);

	AUTO(http_free) struct http *http = NEW(struct http, .deadline = ~0ULL);

	TRY(load(http));
	/* Or a large body would first wait for the server's consent. */
	http->headers = http->slist_append(NULL, "Expect:");
	http->easy_setopt(http->handle, CURLOPT_URL, url);
	http->easy_setopt(http->handle, CURLOPT_USERAGENT, "weir/" WEIR_VERSION);
	http->easy_setopt(http->handle, CURLOPT_NOSIGNAL, 1L);
	http->easy_setopt(http->handle, CURLOPT_ACCEPT_ENCODING, "gzip");
	http->easy_setopt(http->handle, CURLOPT_WRITEFUNCTION, take_body);
	http->easy_setopt(http->handle, CURLOPT_XFERINFOFUNCTION, is_past_deadline);
	http->easy_setopt(http->handle, CURLOPT_XFERINFODATA, http);
	http->easy_setopt(http->handle, CURLOPT_NOPROGRESS, 0L);
	*result = TAKE(http);
	return NULL;
}

void http_free(struct http *http)
{
	if (http && http->handle) {
		http->easy_cleanup(http->handle);
		http->slist_free_all(http->headers);
	}
	free(http);
}

struct error *http_add_header(struct http *http, const char *name, const char *value)
{
	for (const char *at = name; *at; at++)
		if (!isalnum((u8)*at) && !strchr("!#$%&'*+-.^_`|~", *at))
			return error_usage("its name is not that of an HTTP header");
	for (const char *at = value; *at; at++)
		if (iscntrl((u8)*at))
			return error_usage("its value has a control character");

	AUTO_FREE char *line = xasprintf("%s: %s", name, value);

	http->headers = http->slist_append(http->headers, line);
	return NULL;
}

void http_set_deadline(struct http *http, u64 time)
{
	__atomic_store_n(&http->deadline, time, __ATOMIC_RELAXED);
}

struct error *http_post(struct http *http, const struct buffer *body, u64 timeout,
			struct http_reply *reply)
{
	curl_off_t seconds = 0;

	http->easy_setopt(http->handle, CURLOPT_HTTPHEADER, http->headers);
	http->easy_setopt(http->handle, CURLOPT_POSTFIELDSIZE, (long)body->size);
	http->easy_setopt(http->handle, CURLOPT_POSTFIELDS, body->data);
	http->easy_setopt(http->handle, CURLOPT_TIMEOUT_MS, (long)(timeout / MILLISECOND));
	http->easy_setopt(http->handle, CURLOPT_WRITEDATA, &reply->body);

	CURLcode code = http->easy_perform(http->handle);

	http->easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &reply->status);
	http->easy_getinfo(http->handle, CURLINFO_RETRY_AFTER, &seconds);
	reply->retry_after = MIN(MAX(seconds, 0), INT32_MAX) * SECOND;
	if (code == CURLE_WRITE_ERROR)
		return error_new("its answer is too long");
	if (code == CURLE_ABORTED_BY_CALLBACK)
		return error_new("it has not answered by the end of the run");
	return code ? error_new("%s", http->easy_strerror(code)) : NULL;
}
