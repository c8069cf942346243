/*
 * A call as text or as JSON, from the bytes that were captured and nothing else. Any bytes are
 * safe, and no text that comes out can drive a terminal.
 */
#pragma once

#include "base/buffer.h"
#include "syscalls/record.h"

/* Appends a string with its quotes. */
typedef void quote_function(struct buffer *out, const char *text, size_t size);

/* "openat", or "syscall_1234" for a number without a name. */
void call_add_name(struct buffer *out, const struct call *call);
/* `close(fd: 3)` */
void call_add_text(struct buffer *out, const struct call *call);
/* `3`, `-1 ENOENT (No such file or directory)`, or `?` if it has not returned. */
void call_add_result_text(struct buffer *out, const struct call *call);
/* The members name, args, ret and errno, without braces around them. */
void call_add_json(struct buffer *out, quote_function *quote, const struct call *call);

/* `SIGCHLD {si_code: CLD_EXITED, si_pid: 7, ...}`, from the raw data of a signal's stream. */
void signal_add_text(struct buffer *out, struct bytes raw);
/* `exited with 1`, `killed by SIGSEGV (core dumped)`, from that of a thread's end. */
void thread_end_add_text(struct buffer *out, struct bytes raw);
/* The same two as objects. */
void signal_add_json(struct buffer *out, struct bytes raw);
void thread_end_add_json(struct buffer *out, struct bytes raw);

/* Any sample of STREAMS on its own, an entry and an exit apart. False for other events. */
bool syscall_sample_add_text(struct buffer *out, const struct syscall_streams *streams,
			     const struct event *event);
