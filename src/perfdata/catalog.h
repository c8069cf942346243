/*
 * What a reader has learned beside the events: the recording, and how each stream's records look.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/table.h"
#include "event/recording.h"
#include "perfdata/layout.h"

struct file_event {
	struct perf_event_attr attr;
	struct stream *stream; /* NULL for perf's dummy event, which only carries mappings */
};

struct catalog {
	struct recording *recording;
	VECTOR(struct file_event *) sources;
	struct table by_id;
};

void catalog_init(struct catalog *catalog);
void catalog_deinit(struct catalog *catalog);

/* Takes an attr of any size from the start of BYTES. */
struct perf_event_attr catalog_read_attr(struct cursor *bytes);
struct error *catalog_add_source(struct catalog *catalog, const struct perf_event_attr *attr,
				 struct cursor ids);
/* The stream whose records have that ID, or NULL. */
struct stream *catalog_stream(const struct catalog *catalog, u64 id);

bool catalog_wants_feature(u64 feature);
struct error *catalog_add_feature(struct catalog *catalog, u64 feature, struct cursor body);
/* Takes one record of a build id from the start of RECORDS. */
struct error *catalog_add_build_id(struct catalog *catalog, struct cursor *records);
void catalog_update_event(struct catalog *catalog, struct cursor body);

/* Before the first event: checks the attrs, and names the streams that the file did not. */
struct error *catalog_complete(struct catalog *catalog);
