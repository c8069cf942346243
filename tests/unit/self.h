/* The test's own process, as a recording would describe it. */
#pragma once

#include "base/file.h"
#include "symbols/tasks.h"
#include "unit.h"

#define SELF_PID 4242

/* A recording whose tasks have each piece of code that is mapped. The next call replaces it. */
static inline const struct recording *recording_of_self(void)
{
	static struct recording recording;

	tasks_free(recording.tasks);
	recording.typed_frames = recording.typed_frames ?: NEW(struct typed_frames);

	struct sink *sink = &tasks_new(&recording)->stage;
	AUTO_FREE char *maps = file_read_text("/proc/self/maps");

	for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
		struct event event = {EVENT_MMAP, .pid = SELF_PID, .tid = SELF_PID};
		struct mapping *mapping = &event.mapping;
		char access[5];
		int path_at = 0;

		assert_int_equal(sscanf(line, "%llx-%llx %4s %llx %*s %llu %n", &mapping->start,
					&mapping->size, access, &mapping->file_offset,
					&mapping->inode, &path_at),
				 5);
		mapping->size -= mapping->start;
		mapping->path = line[path_at] ? line + path_at : "//anon";
		if (access[2] == 'x')
			assert_ok(sink_event(sink, &event));
	}
	return &recording;
}
