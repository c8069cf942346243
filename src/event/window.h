/*
 * The streams of a recording of windows. Their names and layouts are part of the file format.
 *
 * A window or an interval is a sample of its thread, stamped with its end. An interval's period is
 * its length in nanoseconds, and a thread's intervals never overlap, but for shared ones. One that
 * is under way when a window of its thread ends is cut there and comes before that window, so a
 * window's time on a CPU is what its thread's blocked and runnable intervals leave of it.
 *
 * What only baseline windows cover is in twin streams, so that it skews no profile. No event is
 * written twice: what a slow window covers too is in the ordinary stream alone.
 */
#pragma once

#include "base/buffer.h"
#include "event/recording.h"

enum window_stream {
	STREAM_WINDOW,	 /* weir:window: struct window */
	STREAM_SAMPLES,	 /* the main sampler; its twin is weir:baseline */
	STREAM_BLOCKED,	 /* offcpu-time: an interval with the sleeper's stack */
	STREAM_WAKEUP,	 /* weir:wakeup: struct wakeup, just before the interval that it ends */
	STREAM_RUNNABLE, /* weir:runnable: an interval with its thread's stack, and struct cause */
	STREAM_SHARED,	 /* weir:shared: an interval with several windows open on its thread */
	STREAM_TRIGGER,	 /* weir:trigger: the field `name` */
	STREAM_NOTE,	 /* weir:note: see event/note.h */
	STREAM_SOCKET,	 /* weir:socket_wait: see event/socket_wait.h */
	STREAM_OTHER,	 /* none of these */
};

enum window_group {
	GROUP_SLOW,
	GROUP_BASELINE,
	GROUP_COUNT,
};

/* Each is NULL where a recording lacks it. */
struct window_streams {
	const struct stream *of[STREAM_OTHER][GROUP_COUNT];
};

/*
 * Whether a sampler's samples fall evenly over the time on a CPU, as those of page faults do not.
 */
bool stream_follows_cpu_time(const struct stream *stream);

void window_streams_find(struct window_streams *streams, const struct recording *recording);
/* What STREAM is, and in *GROUP whether it is a baseline twin. */
enum window_stream window_streams_identify(const struct window_streams *streams,
					   const struct stream *stream, enum window_group *group);

enum label_type {
	LABEL_STRING,
	LABEL_UNSIGNED,
	LABEL_SIGNED,
};

/* Adds a stream other than the sampler, which must be there before its twin is. */
struct stream *window_stream_declare(struct recording *recording, enum window_stream which,
				     enum window_group group, enum label_type label_type);
/* The name and the new format, if it has one, that such a stream gets. */
const char *window_stream_name(enum window_stream which, enum window_group group);
struct format *window_stream_format(enum window_stream which, enum label_type label_type);

/* Adds the fields of a binding, or those and a request's, to the format of a stream of windows. */
void window_format_add_binding(struct format *format);
void window_format_add_request(struct format *format);

/* What a window belongs to, where that is not simply the thread that began it. */
enum window_binding {
	BOUND_TO_THREAD,
	BOUND_TO_GOROUTINE,  /* it is a call of `function` in a Go program */
	BOUND_TO_CONNECTION, /* it is a request, and its key stands for its connection */
};

enum window_keying {
	KEYED_BY_THREAD,
	KEYED_GLOBALLY,
	KEYED_BY_VALUE,
};

enum window_ending {
	ENDED_COMPLETE,
	ENDED_REPLACED, /* its key was begun again, or its function was left without a return */
	ENDED_WITH_THREAD,
	ENDED_AT_LIMIT,
	ENDED_WITH_RUN,
	ENDED_BY_CLOSE, /* its connection was closed before any reply */
	ENDING_COUNT,
};

/* A request's thread is the one that read its first bytes; `end_tid` wrote the reply's last. */
struct window_request_facts {
	u64 queued; /* from its start to that read */
	u64 after;  /* the socket wait from which its end follows, or 0: see event/socket_wait.h */
	/*
	 * The latest arrival of another request that the ending thread answered first, if that was
	 * after this one had been read; or 0. So until then this one was not ready to go on.
	 */
	u64 overtaken;
	u64 turned; /* when its thread read another request before answering this one; or 0 */
	u16 port;   /* that it came to; 0 on a Unix socket */
	struct bytes protocol;
	struct bytes peer;	  /* "127.0.0.1:50312", "[::1]:50312", "pid 77" */
	struct bytes traceparent; /* valid, or empty */
};

/* Its strings are borrowed, and need not end with a NUL. */
struct window {
	u64 id;
	u64 key;
	u64 start;
	u64 duration;
	enum window_keying keying;
	enum window_ending ending;
	u32 end_tid; /* the thread that ended it; 0 if it is incomplete */
	struct bytes name;
	enum label_type label_type;
	struct bytes label; /* if it is a string; empty if there is none */
	u64 label_number;   /* otherwise */
	enum window_binding binding;
	struct bytes function;
	struct window_request_facts request;
};

enum cause_kind {
	CAUSE_TASK,	 /* one in scope */
	CAUSE_OUTSIDE,	 /* a task of which nothing else is known */
	CAUSE_INTERRUPT, /* only of a wake-up */
	CAUSE_IDLE,	 /* only of a runnable interval: the CPU was waking up, or a quota spent */
};

/* Who had the CPU. The ids are 0 for anything but a task. */
struct cause {
	enum cause_kind kind;
	u32 pid;
	u32 tid;
};

#define INTERRUPT_NAME_SIZE 32
#define TIMER_NAME "timer"
#define NETWORK_NAME "softirq NET_RX"
#define TRIGGER_NAME_SIZE 64

/* By a task, it is a sample of the waker with its stack; else one of the sleeper, without. */
struct wakeup {
	enum cause_kind by;
	u32 sleeper;			     /* its tid */
	char interrupt[INTERRUPT_NAME_SIZE]; /* "timer", "softirq NET_RX", "irq virtio1-req.0" */
};

/* These replace the contents of SCRATCH with a sample's raw data, and return it. */
struct bytes window_encode(const struct window *window, struct buffer *scratch);
struct bytes wakeup_encode(const struct wakeup *wakeup, struct buffer *scratch);
struct bytes cause_encode(const struct cause *cause, struct buffer *scratch);
struct bytes trigger_encode(const char *name, struct buffer *scratch);

/* These take any bytes: enums come out in range, and no window ends after the end of time. */
struct window window_decode(const struct event *event);
struct wakeup wakeup_decode(const struct event *event);
struct cause cause_decode(const struct event *event);

/* When the interval that EVENT ends began. */
static inline u64 interval_start(const struct event *event)
{
	return event->time - MIN(event->sample.period, event->time);
}

/*
 * The durations of all complete windows of one name, kept or not, are the recording's histogram of
 * that name with `is_duration` set. These are totals of the recording, for each name.
 */
#define WINDOW_INCOMPLETE "incomplete" /* how many never reached their end */
#define WINDOW_THRESHOLD "threshold"   /* the least duration of a slow one; 0 if all are kept */
#define WINDOW_LEFT_OUT "left out"     /* how many slow ones are not in the sample that was kept */
/* With --slower-than auto there are two more, each 0 or 1. */
#define WINDOW_AUTOMATIC "automatic" /* weir chose the threshold */
#define WINDOW_EVEN "even"	     /* no complete window stands apart from the others */

void window_set_total(struct recording *recording, const char *name, const char *what, u64 value);
u64 window_total(const struct recording *recording, const char *name, const char *what);
