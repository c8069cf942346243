#include "cli/analyze.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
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

struct error *job_open(struct job *job)
{
	if (!job->reader)
		TRY(reader_open(job->input, &job->reader));
	job->input = job->input ?: "perf.data";
	if (!job->output || text_is(job->output, "-")) {
		job->output = "standard output";
		job->out = stdout;
		return NULL;
	}
	if (are_one_file(job->input, job->output))
		return error_hint(error_usage("%s is the recording itself", job->output),
				  "give the output another name");

	int fd = -1;

	job->destination = NEW(struct destination);
	TRY(destination_init(job->destination, job->output));
	TRY(destination_open_draft(job->destination, &fd));
	job->out = fdopen(fd, "w");
	return job->out ? NULL : error_errno(errno, "cannot write %s", job->output);
}

struct error *job_analyze(struct job *job, const struct analysis_options *options)
{
	job->analysis = analysis_new(options);

	AUTO(sink_free) struct sink *unwinder = unwinder_new(&job->analysis->sink);

	reader_show_progress(job->reader);
	TRY(reader_replay(job->reader, unwinder));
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
	reader_free(job->reader);
}
