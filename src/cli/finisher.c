#include "cli/finisher.h"

#include "base/log.h"
#include "base/thread.h"
#include "base/units.h"
#include "perfdata/writer.h"
#include "retain/thinning.h"

/* Of the parts that wait for the thread, and again of those kept for windows that span parts. */
#define HELD_PARTS_MAX 256
#define HELD_BYTES_MAX (256 * MIB)
#define ANALYSIS_STACK_SIZE (8 * MIB)

struct task {
	struct epoch epoch;
	struct stored_part *file;
	struct recording *passed_over; /* the results of the epochs since the last task, or NULL */
};

struct finisher {
	struct sink sink;
	struct sink *writer;
	struct part_listener *listener;
	struct recording *passed_over;
	struct task only; /* of an undivided run */

	pthread_mutex_t lock; /* over this paragraph */
	pthread_cond_t changed;
	VECTOR(struct task) waiting;
	u64 waiting_bytes;
	bool is_ending;
	struct error *failure;

	struct thread thread; /* has this paragraph to itself */
	VECTOR(struct unthinned) earlier;
	u64 last_number;
	s64 growth;
};

static struct finisher *finisher_of(struct sink *sink)
{
	return container_of(sink, struct finisher, sink);
}

static void task_deinit(struct task *task)
{
	recording_free(task->epoch.results);
	thinning_free(task->epoch.thinning);
	stored_part_free(task->file);
	recording_free(task->passed_over);
}

/* Lets go of the unthinned files that end before TIME, and of more if they are too many. */
static void forget_files(struct finisher *finisher, u64 time)
{
	struct unthinned *files = finisher->earlier.items;
	size_t first = finisher->earlier.count;

	for (u64 bytes = 0; first && files[first - 1].end >= time && bytes < HELD_BYTES_MAX &&
			    finisher->earlier.count - first < HELD_PARTS_MAX;)
		bytes += files[--first].part->size;
	if (!first)
		return;
	for (size_t i = 0; i < first; i++)
		stored_part_free(files[i].part);
	finisher->earlier.count -= first;
	memmove(files, files + first, finisher->earlier.count * sizeof(*files));
}

/* Leaves in the task the file that now has the part's name. */
static struct error *thin(struct finisher *finisher, struct task *task)
{
	const struct epoch *epoch = &task->epoch;
	struct stored_part *original = task->file, *thinned = NULL;

	if (!epoch->thinning)
		return NULL;
	if (epoch->number != finisher->last_number + 1)
		forget_files(finisher, ~0ULL);
	finisher->last_number = epoch->number;

	struct stored_part *held;

	TRY(stored_part_new(&original->place, original->fd, original->compression_level, &held));
	vector_push(&finisher->earlier, {held, epoch->end});

	struct error *error =
		thinning_run(epoch, finisher->earlier.items, finisher->earlier.count, &thinned);

	forget_files(finisher, epoch->end - MIN(thinning_reach(epoch->thinning), epoch->end));
	if (thinned) {
		finisher->growth += (s64)(thinned->size - original->size);
		stored_part_free(original);
		task->file = thinned;
	}
	return error;
}

static struct error *tell_listener(struct finisher *finisher, struct task *task)
{
	SCOPED(job_deinit) struct job job = {};
	struct finished_part part = {&job, task->passed_over ?: task->epoch.results};

	if (!finisher->listener)
		return NULL;
	if (task->passed_over)
		results_add(task->passed_over, task->epoch.results);
	TRY(job_read_part(&job, task->file));
	for (struct part_listener *each = finisher->listener; each; each = each->next)
		TRY(each->hear(each, &part));
	return NULL;
}

static struct error *finish_part(struct finisher *finisher, struct task *task)
{
	AUTO(error_free) struct error *error = thin(finisher, task);

	if (error)
		log_warning("%s: %s", task->file->place.path, error->message);
	log_note("wrote %s (%s)", task->file->place.path, show_size(task->file->size).text);
	return tell_listener(finisher, task);
}

static bool take_task(struct finisher *finisher, struct task *task)
{
	pthread_mutex_lock(&finisher->lock);
	while (!finisher->waiting.count && !finisher->is_ending)
		pthread_cond_wait(&finisher->changed, &finisher->lock);

	bool has_task = finisher->waiting.count;

	if (has_task) {
		*task = finisher->waiting.items[0];
		finisher->waiting_bytes -= task->file->size;
		memmove(finisher->waiting.items, finisher->waiting.items + 1,
			--finisher->waiting.count * sizeof(*task));
	}
	pthread_mutex_unlock(&finisher->lock);
	return has_task;
}

static void work(void *argument)
{
	struct finisher *finisher = argument;

	for (struct task task; take_task(finisher, &task); task_deinit(&task)) {
		struct error *error = finish_part(finisher, &task);

		if (!error)
			continue;
		finisher->listener = NULL;
		pthread_mutex_lock(&finisher->lock);
		finisher->failure = error;
		pthread_mutex_unlock(&finisher->lock);
	}
}

/* Takes the task's contents if there is room for it. */
static bool queue(struct finisher *finisher, struct task *task)
{
	pthread_mutex_lock(&finisher->lock);

	bool has_room = task->epoch.is_last || (finisher->waiting.count < HELD_PARTS_MAX &&
						finisher->waiting_bytes < HELD_BYTES_MAX);

	if (has_room) {
		task->passed_over = TAKE(finisher->passed_over);
		finisher->waiting_bytes += task->file->size;
		vector_push(&finisher->waiting, *task);
		*task = (struct task){};
		pthread_cond_signal(&finisher->changed);
	}
	pthread_mutex_unlock(&finisher->lock);
	return has_room;
}

static void pass_over(struct finisher *finisher, const struct task *task)
{
	log_warning("%s is left unthinned and unexamined, as weir is still busy with earlier parts",
		    task->file->place.path);
	finisher->passed_over = finisher->passed_over ?: recording_new();
	results_add(finisher->passed_over, task->epoch.results);
}

static struct error *finisher_epoch(struct sink *sink, struct epoch *epoch)
{
	struct finisher *finisher = finisher_of(sink);

	TRY(sink_epoch(sink->next, epoch));

	SCOPED(task_deinit) struct task task = {*epoch, writer_take_part(finisher->writer)};

	epoch->results = NULL;
	epoch->thinning = NULL;
	if (!task.file)
		return NULL;
	/*
	 * A file that --max-size has cut off lacks the windows that its last events are kept for.
	 */
	if (sink_is_full(finisher->writer))
		thinning_free(TAKE(task.epoch.thinning));
	if (!recording_total(task.epoch.results, EPOCH_NUMBER)) {
		finisher->only = task;
		task = (struct task){};
		return NULL;
	}
	if (!finisher->thread.function) {
		finisher->thread.stack_size = ANALYSIS_STACK_SIZE;
		TRY(thread_start(&finisher->thread, "weir-parts", work, finisher));
	}
	if (!queue(finisher, &task))
		pass_over(finisher, &task);
	return NULL;
}

static bool finisher_is_full(struct sink *sink)
{
	struct finisher *finisher = finisher_of(sink);

	pthread_mutex_lock(&finisher->lock);

	bool has_failed = finisher->failure;

	pthread_mutex_unlock(&finisher->lock);
	return has_failed || sink_is_full(sink->next);
}

static struct error *finisher_end(struct sink *sink)
{
	struct finisher *finisher = finisher_of(sink);
	struct error *error = sink_end(sink->next);

	pthread_mutex_lock(&finisher->lock);
	finisher->is_ending = true;
	pthread_cond_signal(&finisher->changed);
	pthread_mutex_unlock(&finisher->lock);
	thread_join(&finisher->thread);
	if (!error && finisher->only.epoch.thinning) {
		log_status("thinning the recording");
		error = thin(finisher, &finisher->only);
	}
	forget_files(finisher, ~0ULL);
	return error_first(error, TAKE(finisher->failure));
}

static void finisher_free(struct sink *sink)
{
	struct finisher *finisher = finisher_of(sink);

	task_deinit(&finisher->only);
	recording_free(finisher->passed_over);
	vector_deinit(&finisher->waiting);
	vector_deinit(&finisher->earlier);
	free(finisher);
}

struct sink *finisher_new(struct sink *next, struct sink *writer, struct part_listener *listener)
{
	static const struct sink_ops ops = {
		.epoch = finisher_epoch,
		.is_full = finisher_is_full,
		.end = finisher_end,
		.free = finisher_free,
	};

	return &NEW(struct finisher, {&ops, next}, writer, listener,
		    .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER)
			->sink;
}

s64 finisher_growth(struct sink *sink)
{
	return finisher_of(sink)->growth;
}

struct error *finisher_conclude(struct sink *sink)
{
	struct finisher *finisher = finisher_of(sink);

	return finisher->only.file ? tell_listener(finisher, &finisher->only) : NULL;
}
