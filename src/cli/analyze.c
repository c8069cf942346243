#include "cli/analyze.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "kernel/limits.h"
#include "retain/line.h"
#include "symbols/unwind/unwinder.h"

#include <errno.h>
#include <sys/stat.h>

/* What is done with fewer samples is over before anyone could read of it. */
#define MANY_SAMPLES 100000

static bool are_one_file(const char *path, const char *other)
{
	struct stat a, b;

	return !stat(path, &a) && !stat(other, &b) && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static struct error *add_input(struct job *job, const char *path)
{
	struct reader *reader;

	if (job->output && !text_is(job->output, "-") &&
	    are_one_file(path ?: "perf.data", job->output))
		return error_hint(error_usage("%s is the recording itself", job->output),
				  "give the output another name");
	TRY(reader_open(path, &reader));
	reader_show_progress(reader);
	return series_add(&job->inputs, reader);
}

struct error *job_read_paths(struct job *job, const string_vector *paths, char **operands)
{
	SCOPED(vector_deinit) VECTOR(const char *) all = {};

	vector_each(path, paths)
		vector_push(&all, *path);
	while (*operands)
		vector_push(&all, *operands++);
	if (!all.count)
		vector_push(&all, NULL);
	if (all.count > 1)
		limits_raise();
	vector_each(path, &all) {
		for (const char **earlier = all.items; earlier < path; earlier++)
			if (text_is(*earlier, *path) || are_one_file(*earlier, *path))
				return error_usage("%s is given twice", *path);
		TRY(add_input(job, *path));
	}
	job->input = all.count > 1 ? xasprintf("%s and %zu more", *all.items, all.count - 1)
				   : xstrdup(*all.items ?: "perf.data");
	return NULL;
}

struct error *job_read_part(struct job *job, const struct stored_part *part)
{
	struct reader *reader;

	job->input = destination_current_path(&part->place);
	TRY(stored_part_open(part, &reader));
	return series_add(&job->inputs, reader);
}

struct error *job_open_output(struct job *job)
{
	if (!job->output || text_is(job->output, "-")) {
		job->output = "standard output";
		job->out = stdout;
		return NULL;
	}

	int fd = -1;

	job->destination = NEW(struct destination);
	TRY(destination_init(job->destination, job->output));
	TRY(destination_open_draft(job->destination, &fd));
	job->out = fdopen(fd, "w");
	return job->out ? NULL : error_errno(errno, "cannot write %s", job->output);
}

/* What stood apart in a quiet part is not slow beside the stalls of another. */
static void redraw_lines(struct recording *whole)
{
	vector_each(histogram, &whole->histograms) {
		const char *name = (*histogram)->name;

		if (!whole->parts.count || !window_total(whole, name, WINDOW_AUTOMATIC))
			continue;

		struct line line = line_draw(&(*histogram)->counts);

		if (!line.is_even && line.duration > window_total(whole, name, WINDOW_THRESHOLD))
			window_set_total(whole, name, WINDOW_THRESHOLD, line.duration);
	}
}

struct error *job_analyze(struct job *job, const struct analysis_options *options)
{
	job->analysis = analysis_new(options);

	AUTO(sink_free) struct sink *unwinder = unwinder_new(&job->analysis->sink);

	TRY(series_replay(&job->inputs, unwinder));
	redraw_lines(series_recording(&job->inputs));
	if (job->analysis->samples >= MANY_SAMPLES)
		log_status("summing up %s samples", show_count(job->analysis->samples).text);
	return NULL;
}

struct error *job_finish(struct job *job)
{
	log_status_clear();
	if ((fflush(job->out) || ferror(job->out)) && errno != EPIPE)
		return error_errno(errno, "cannot write %s", job->output);
	return job->destination ? destination_publish(job->destination, false) : NULL;
}

void job_deinit(struct job *job)
{
	if (job->out && job->out != stdout)
		fclose(job->out);
	if (job->destination)
		destination_deinit(job->destination);
	free(job->destination);
	if (job->analysis)
		sink_free(&job->analysis->sink);
	series_deinit(&job->inputs);
	free(job->input);
}
