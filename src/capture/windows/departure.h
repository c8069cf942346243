/*
 * The event with which a thread left its CPU, kept for its stack until the thread is back.
 * Thousands may sleep at once, so beyond a budget their stacks are compressed, and beyond twice
 * that cut short.
 */
#pragma once

#include "base/buffer.h"
#include "event/event.h"

#include <zstd.h>

#define DEPARTURES_MEMORY (16 * MIB)

/* Zeroed, each of these is empty. */
struct departure {
	struct buffer copy;
	size_t stack_size; /* if the copy's stack is compressed; else 0 */
};

struct departures {
	size_t memory;
	ZSTD_CCtx *compressor;
	ZSTD_DCtx *decompressor;
	struct buffer scratch;
};

void departures_deinit(struct departures *all);
void departure_deinit(struct departures *all, struct departure *departure);

void departure_set(struct departures *all, struct departure *departure, const struct event *event);
/* What it points to is valid until the next call with ALL. */
struct event departure_get(struct departures *all, const struct departure *departure);
/* Its memory stays for the next event, unless there is a shortage. */
void departure_clear(struct departures *all, struct departure *departure);
