#include "symbols/file_saver.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "symbols/file_cache.h"
#include "symbols/go_names.h"
#include "symbols/jit_map.h"
#include "symbols/tasks.h"

#define RECENT_BITS 10
#define JIT_MAPS_MAX 64

/* The map grows until the epoch's end, when its container may be gone. */
struct held_map {
	u32 pid;
	int fd;
};

struct file_saver {
	struct sink sink;
	const struct tasks *tasks;
	VECTOR(struct held_map) maps;
	struct go_name_saver go_names;
	struct {
		u64 ip;
		u32 pid;
	} last; /* a sample without a stack, since which no mapping has changed */
	u64 searches[JIT_MAPS_MAX];
	u64 recent[1 << RECENT_BITS]; /* hashes of pages that were dealt with, in their spaces */
};

static struct file_saver *file_saver_of(struct sink *sink)
{
	return container_of(sink, struct file_saver, sink);
}

static void copy(const char *what, char *name, int fd)
{
	AUTO(error_free) struct error *error = file_cache_add(name, fd);

	if (error)
		log_warning("the names in %s will go when it does: %s", what, error->message);
}

static void keep_file(struct file_saver *file_saver, struct object *object)
{
	AUTO(elf_file_free) struct elf_file *file = NULL;

	error_free(object_open(&file_saver->tasks->objects, object, &file));
	object->copy = OBJECT_SAMPLED;
	if (file && !text_is(file->path, object->path) && text_after(file->path, "/proc/")) {
		copy(object->path, file_cache_name(file_saver->tasks->objects.recording, object),
		     file->fd);
		object->copy = OBJECT_COPIED;
	}
}

static void hold_jit_map(struct file_saver *file_saver, u32 pid)
{
	u64 second = file_saver->tasks->objects.now / SECOND << 32 | pid;
	u64 *searched = &file_saver->searches[pid % ARRAY_SIZE(file_saver->searches)];

	/* Most processes have no map, so each is asked once a second. */
	if (*searched == second)
		return;
	*searched = second;
	vector_each(map, &file_saver->maps)
		if (map->pid == pid)
			return;

	int fd = file_saver->maps.count < JIT_MAPS_MAX ? jit_map_open_contained(pid) : -1;

	if (fd >= 0)
		vector_push(&file_saver->maps, {pid, fd});
}

static void note_frames(struct file_saver *file_saver, u32 pid, struct frames frames)
{
	const struct address_space *space = tasks_space(file_saver->tasks, pid);

	if (!space)
		return;
	go_names_save(&file_saver->go_names, &file_saver->tasks->objects, space, frames);
	for (size_t i = 0; i < frames.count; i++) {
		u64 hash = address_hash(frames.addresses[i] / (4 * KIB), space->version);
		u64 *recent = &file_saver->recent[hash >> (64 - RECENT_BITS)];

		if (likely(*recent == hash))
			continue;
		*recent = hash;

		const struct range *range = space_at(space, frames.addresses[i]);
		struct object *object = range ? range->object : NULL;

		if (object && object->kind == OBJECT_FILE && object->copy == OBJECT_UNSAMPLED)
			keep_file(file_saver, object);
		else if (object && object->kind == OBJECT_ANONYMOUS)
			hold_jit_map(file_saver, pid);
	}
}

/* A probe's hits come by the million, and all from one place. */
static void note_place(struct file_saver *file_saver, u32 pid, u64 ip)
{
	if (likely(ip == file_saver->last.ip && pid == file_saver->last.pid))
		return;
	file_saver->last.ip = ip;
	file_saver->last.pid = pid;
	note_frames(file_saver, pid, (struct frames){&ip, 1});
}

static struct error *file_saver_event(struct sink *sink, const struct event *event)
{
	struct file_saver *file_saver = file_saver_of(sink);
	const struct sample *sample = &event->sample;

	if (event->kind != EVENT_SAMPLE)
		file_saver->last.ip = 0;
	else if (sample->user_frames.count)
		note_frames(file_saver, event->pid, sample->user_frames);
	else if (sample->ip && !sample->in_kernel)
		note_place(file_saver, event->pid, sample->ip);
	return sink_event(sink->next, event);
}

static struct error *file_saver_begin(struct sink *sink, const struct recording *recording)
{
	file_saver_of(sink)->tasks = recording->tasks;
	return sink_begin(sink->next, recording);
}

static void save_what_may_go(struct file_saver *file_saver)
{
	const struct objects *objects = &file_saver->tasks->objects;

	/* A file may have been replaced since its first sample, under a process that runs on. */
	table_each(entry, &objects->by_identity)
		if (((struct object *)entry->value)->copy == OBJECT_SAMPLED)
			keep_file(file_saver, entry->value);
	vector_each(map, &file_saver->maps) {
		copy("a JIT's map", file_cache_jit_name(objects->recording, map->pid), map->fd);
		close(map->fd);
	}
	file_saver->maps.count = file_saver->last.ip = 0;
	go_name_saver_clear(&file_saver->go_names);
	memset(file_saver->recent, 0, sizeof(file_saver->recent));
	memset(file_saver->searches, 0, sizeof(file_saver->searches));
}

static struct error *file_saver_epoch(struct sink *sink, struct epoch *epoch)
{
	/* The recording comes first, should the disk be nearly full. */
	TRY(sink_epoch(sink->next, epoch));
	save_what_may_go(file_saver_of(sink));
	return NULL;
}

static void file_saver_free(struct sink *sink)
{
	struct file_saver *file_saver = file_saver_of(sink);

	vector_each(map, &file_saver->maps)
		close(map->fd);
	vector_deinit(&file_saver->maps);
	go_name_saver_clear(&file_saver->go_names);
	free(file_saver);
}

struct sink *file_saver_new(struct sink *next)
{
	static const struct sink_ops ops = {
		.begin = file_saver_begin,
		.event = file_saver_event,
		.epoch = file_saver_epoch,
		.free = file_saver_free,
	};
	struct file_saver *file_saver = xcalloc(1, sizeof(*file_saver));

	file_saver->sink = (struct sink){&ops, next};
	return &file_saver->sink;
}
