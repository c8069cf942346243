/* Any bytes as a recording, through the analysis to each form of the report and a timeline. */
#include "recording.h"

#include "cli/analyze.h"
#include "output/export/export.h"
#include "output/report/report.h"

static struct error *report_on(int fd)
{
	SCOPED(job_deinit) struct job job = {};
	SCOPED(buffer_deinit) struct buffer out = {};
	struct reader *reader;

	TRY(reader_open_descriptor(fd, "the input", &reader));
	TRY(series_add(&job.inputs, reader));
	TRY(job_analyze(&job, &(struct analysis_options){}));

	struct report report = {.path = "the input", .analysis = job.analysis};

	report.studies = studies_new(job.analysis, &report.choice);
	report_add_text(&out, &report, &(struct terminal){});
	report_add_json(&out, &report);
	report_add_page(&out, &report);
	if ((report.window = timeline_find_window(&job.analysis->timeline, 1)))
		report_add_text(&out, &report, &(struct terminal){});
	studies_deinit(&report.studies);
	job.out = fopen("/dev/null", "w");
	export_perfetto(job.out, job.analysis);
	return NULL;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_CLOSE int fd = file_holding(data, size);

	error_free(report_on(fd));
	return 0;
}
