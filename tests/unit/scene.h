/* Builds an analysis by hand, one window after another, with stacks written as "main>work". */
#pragma once

#include "analysis/study.h"
#include "base/clock.h"
#include "base/text.h"
#include "symbols/tasks.h"

#include <linux/perf_event.h>

#define TICK (250 * MICROSECOND)
#define WORKER 10

static const struct holder timer = {true, CAUSE_INTERRUPT, .interrupt = TIMER_NAME};

struct scene {
	struct recording *recording;
	struct analysis *analysis;
	struct interner frames;
	u64 now, begun, windows;
	study_vector studies;
};

static inline struct scene scene_start(bool with_waits)
{
	struct scene scene = {recording_new(), analysis_new(&(struct analysis_options){}),
			      .now = SECOND};
	struct stream *sampler = recording_add_stream(scene.recording, "cpu-clock", NULL);

	tasks_new(scene.recording);
	sampler->type = PERF_TYPE_SOFTWARE;
	sampler->has_stacks = true;
	scene.recording->version = 1;
	window_stream_declare(scene.recording, STREAM_WINDOW, GROUP_SLOW, LABEL_STRING);
	if (with_waits)
		window_stream_declare(scene.recording, STREAM_BLOCKED, GROUP_SLOW, LABEL_STRING);
	error_free(sink_begin(&scene.analysis->sink, scene.recording));
	return scene;
}

static inline void scene_deinit(struct scene *scene)
{
	studies_deinit(&scene->studies);
	sink_free(&scene->analysis->sink);
	tasks_free(scene->recording->tasks);
	recording_free(scene->recording);
	interner_deinit(&scene->frames);
}

/* A name after "c:" is in the C library, and one after "k:" in the kernel. */
static inline u32 scene_stack(struct scene *scene, const char *path)
{
	struct lexicon *lexicon = &scene->analysis->lexicon;
	AUTO_FREE char *copy = xstrdup(path);
	const struct frame *frames[64];
	size_t first = ARRAY_SIZE(frames);

	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, ">");
		struct frame frame;

		memset(&frame, 0, sizeof(frame));
		frame.symbol = intern_text(&lexicon->texts,
					   text_after(name, "c:") ?: text_after(name, "k:") ?: name);
		frame.object = text_after(name, "c:") ? "/lib/libc.so.6" : "/bin/server";
		frame.in_kernel = text_after(name, "k:");
		frames[--first] =
			(const struct frame *)interned(
				&scene->frames, intern(&scene->frames, &frame, sizeof(frame)))
				.data;
	}
	return lexicon_add_stack(lexicon,
				 (struct stack){frames + first, ARRAY_SIZE(frames) - first});
}

static inline struct track *scene_thread(struct scene *scene, u32 tid, const char *comm)
{
	struct track *track = timeline_track(&scene->analysis->timeline, tid);

	track->thread = lexicon_add_thread(&scene->analysis->lexicon, 1, tid, comm);
	return track;
}

static inline struct track *scene_worker(struct scene *scene)
{
	return scene_thread(scene, WORKER, "worker");
}

/* The next TIME, without moving on. */
static inline struct index_range scene_ahead(const struct scene *scene, u64 time)
{
	return (struct index_range){.start = scene->now, .end = scene->now + time};
}

static inline void scene_sample(struct scene *scene, struct track *track, const char *path,
				u64 time)
{
	u32 stack = scene_stack(scene, path);

	for (u64 at = (scene->now / TICK + 1) * TICK; at <= scene->now + time; at += TICK)
		vector_push(&track->ticks, {at, TICK, track->thread, stack});
}

static inline struct holder scene_holder(struct scene *scene, const struct track *track,
					 const char *path)
{
	return (struct holder){true, CAUSE_TASK, track->thread, scene_stack(scene, path), ""};
}

/* These two are the worker's, and move time on. */
static inline void scene_run(struct scene *scene, const char *path, u64 time)
{
	scene_sample(scene, scene_worker(scene), path, time);
	scene->now += time;
}

static inline void scene_wait(struct scene *scene, enum thread_state state, const char *path,
			      u64 time, struct holder holder)
{
	track_add_wait(scene_worker(scene), (struct wait){scene_ahead(scene, time), state,
							  scene_stack(scene, path), holder});
	scene->now += time;
}

/* Makes a window of all since the last one, and lets a moment pass. */
static inline struct kept_window *scene_window(struct scene *scene, enum window_group group)
{
	struct track *track = scene_worker(scene);
	struct kept_window window = {
		.range = {.start = scene->begun ?: SECOND, .end = scene->now},
		.id = ++scene->windows,
		.name = "handle",
		.label = "",
		.thread = track->thread,
		.track = track,
		.group = group,
	};

	scene->begun = scene->now += 37 * MICROSECOND;
	return vector_push(&track->windows, window);
}

static inline const struct study *scene_study(struct scene *scene)
{
	error_free(sink_end(&scene->analysis->sink));
	scene->studies = studies_new(scene->analysis, &(struct window_choice){});
	return scene->studies.count ? scene->studies.items[0] : NULL;
}
