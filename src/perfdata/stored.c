#include "perfdata/stored.h"

#include "perfdata/part.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

struct error *stored_part_new(const struct destination *place, int fd, u32 compression_level,
			      struct stored_part **part)
{
	AUTO(stored_part_free)
	struct stored_part *fresh = NEW(struct stored_part, .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
					.compression_level = compression_level);
	struct stat status;

	TRY(destination_copy(&fresh->place, place));
	if (fresh->fd < 0 || fstat(fresh->fd, &status))
		return error_errno(errno, "cannot keep %s open", place->path);
	fresh->size = status.st_size;
	*part = TAKE(fresh);
	return NULL;
}

void stored_part_free(struct stored_part *part)
{
	if (!part)
		return;
	destination_deinit(&part->place);
	cleanup_descriptor(&part->fd);
	free(part);
}

struct error *stored_part_open(const struct stored_part *part, struct reader **reader)
{
	lseek(part->fd, 0, SEEK_SET);
	return reader_open_descriptor(part->fd, part->place.path, reader);
}

struct rewriter {
	struct sink sink;
	struct stored_part *old;
	const struct recording *results;
	struct part *draft;
};

static struct rewriter *rewriter_of(struct sink *sink)
{
	return container_of(sink, struct rewriter, sink);
}

static struct error *rewriter_begin(struct sink *sink, const struct recording *recording)
{
	struct rewriter *rewriter = rewriter_of(sink);

	return part_new(&rewriter->old->place, recording, rewriter->old->compression_level,
			&rewriter->draft);
}

static struct error *rewriter_event(struct sink *sink, const struct event *event)
{
	return part_add(rewriter_of(sink)->draft, event);
}

static struct error *rewriter_advance(struct sink *sink, u64 time)
{
	part_advance(rewriter_of(sink)->draft, time);
	return NULL;
}

static struct error *rewriter_end(struct sink *sink)
{
	return part_finish(rewriter_of(sink)->draft, rewriter_of(sink)->results);
}

static void rewriter_free(struct sink *sink)
{
	struct rewriter *rewriter = rewriter_of(sink);

	destination_discard_draft(&rewriter->old->place);
	part_free(rewriter->draft);
	free(rewriter);
}

struct sink *rewriter_new(struct stored_part *old, const struct recording *results)
{
	static const struct sink_ops ops = {
		.begin = rewriter_begin,
		.event = rewriter_event,
		.advance = rewriter_advance,
		.end = rewriter_end,
		.free = rewriter_free,
	};

	return &NEW(struct rewriter, {&ops}, old, results)->sink;
}

struct error *rewriter_commit(struct sink *sink, bool may_be_removed, struct stored_part **fresh)
{
	struct rewriter *rewriter = rewriter_of(sink);
	struct stored_part *old = rewriter->old;
	AUTO(error_free) struct error *error = destination_replace(&old->place);
	struct stat status;

	if (error && (!may_be_removed || fstat(old->fd, &status) || status.st_nlink))
		return TAKE(error);
	return stored_part_new(&old->place, part_descriptor(rewriter->draft),
			       old->compression_level, fresh);
}
