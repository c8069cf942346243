#include "output/report/json.h"

#include "output/histogram.h"
#include "output/report/finding.h"
#include "output/report/parts.h"

#include <math.h>

#define STACKS_LISTED 20
#define FUNCTIONS_ON_PAGE 25

void json_report_add_function(struct json_report *writer, const char *key, u32 function)
{
	json_string(&writer->json, key,
		    function == NO_FUNCTION ? NULL
					    : lexicon_function(writer->lexicon, function)->name);
}

size_t json_report_function_number(struct json_report *writer, u32 function)
{
	return tallies_add(&writer->index->functions, function, 1, 0);
}

void json_report_add_stack(struct json_report *writer, const char *key, u32 stack)
{
	struct chain chain = lexicon_stack(writer->lexicon, stack);

	if (writer->index) {
		json_unsigned(&writer->json, key, tallies_add(&writer->index->stacks, stack, 1, 0));
		return;
	}
	json_begin_array(&writer->json, key);
	for (size_t place = 0; place < chain.count; place++)
		json_report_add_function(writer, NULL, chain.functions[place]);
	json_end_array(&writer->json);
}

void json_report_add_thread(struct json_report *writer, u32 number)
{
	const struct named_thread *thread = lexicon_thread(writer->lexicon, number);

	json_string(&writer->json, "comm", thread->comm);
	json_signed(&writer->json, "pid", (s32)thread->pid);
	json_signed(&writer->json, "tid", (s32)thread->tid);
}

void json_report_say(struct json_report *writer, const char *key)
{
	SCOPED(buffer_deinit) struct buffer text = {};
	struct prose_style quoted = {"`", "`"}, marked = {NAME_OPEN, NAME_CLOSE};

	prose_render(&text, buffer_text(&writer->prose), writer->index ? &marked : &quoted);
	json_string(&writer->json, key, buffer_text(&text));
	writer->prose.size = 0;
}

static void add_number(struct json *json, const char *key, long double number)
{
	if (number != rintl(number) || number < -0x1p63L || number >= 0x1p64L)
		json_double(json, key, number);
	else if (number < 0)
		json_signed(json, key, number);
	else
		json_unsigned(json, key, number);
}

static void add_spreads(struct json *json, const struct profile *profile)
{
	json_begin_array(json, "fields");
	vector_each(spread, &profile->spreads) {
		if (!spread->count)
			continue;
		json_begin_object(json, NULL);
		json_string(json, "name", spread->field->name);
		add_number(json, "min", spread->min);
		add_number(json, "p50", numbers_percentile(&spread->values, 50));
		add_number(json, "p90", numbers_percentile(&spread->values, 90));
		add_number(json, "p99", numbers_percentile(&spread->values, 99));
		add_number(json, "max", spread->max);
		add_number(json, "mean", spread->sum / spread->count);
		add_number(json, "sum", spread->sum);
		json_end_object(json);
	}
	json_end_array(json);
}

static void add_texts(struct json *json, const struct report *report, const struct profile *profile)
{
	json_begin_array(json, "text_fields");
	vector_each(spread, &profile->texts) {
		const struct tallies *counts = &spread->counts;

		json_begin_object(json, NULL);
		json_string(json, "name", spread->field->name);
		json_unsigned(json, "distinct", counts->all.count);
		json_unsigned(json, "uncounted", spread->uncounted);
		json_begin_array(json, "commonest");
		for (size_t i = 0; i < report_rows(report, 10, counts->all.count); i++) {
			struct bytes text = interned(&spread->texts, counts->all.items[i].key);

			json_begin_object(json, NULL);
			json_text(json, "value", (const char *)text.data, text.size);
			json_unsigned(json, "count", counts->all.items[i].count);
			json_end_object(json);
		}
		json_end_array(json);
		json_end_object(json);
	}
	json_end_array(json);
}

static void add_functions(struct json_report *writer, const struct tallies *stacks)
{
	struct json *json = &writer->json;
	SCOPED(vector_deinit) function_uses uses = functions_of(writer->lexicon, stacks);

	uses.count = report_rows(writer->report, writer->index ? FUNCTIONS_ON_PAGE : SIZE_MAX,
				 uses.count);
	json_begin_array(json, "functions");
	vector_each(use, &uses) {
		json_begin_object(json, NULL);
		json_report_add_function(writer, "name", use->function);
		json_string(json, "object",
			    lexicon_function(writer->lexicon, use->function)->object);
		if (writer->index)
			json_unsigned(json, "number",
				      json_report_function_number(writer, use->function));
		json_unsigned(json, "self", use->self_count);
		json_unsigned(json, "total", use->total_count);
		json_unsigned(json, "self_weight", use->self_weight);
		json_unsigned(json, "total_weight", use->total_weight);
		json_end_object(json);
	}
	json_end_array(json);
}

static void add_ranking(struct json_report *writer, const char *key, const struct tallies *tallies,
			bool of_threads)
{
	struct json *json = &writer->json;

	json_begin_array(json, key);
	for (size_t i = 0; i < report_rows(writer->report, STACKS_LISTED, tallies->all.count);
	     i++) {
		const struct tally *tally = &tallies->all.items[i];

		json_begin_object(json, NULL);
		json_unsigned(json, "samples", tally->count);
		json_unsigned(json, "weight", tally->weight);
		if (of_threads)
			json_report_add_thread(writer, tally->key);
		else
			json_report_add_stack(writer, "stack", tally->key);
		json_end_object(json);
	}
	json_end_array(json);
}

static void add_profile(struct json_report *writer, const struct profile *profile)
{
	struct json *json = &writer->json;
	SCOPED(tallies_deinit) struct tallies stacks = profile_stacks(profile);
	SCOPED(tallies_deinit) struct tallies threads = profile_threads(profile);

	json_begin_object(json, NULL);
	json_string(json, "name", profile->stream->name);
	json_unsigned(json, "samples", stacks.count);
	json_unsigned(json, "lost", profile->lost);
	json_unsigned(json, "weight", stacks.weight);
	if (!stream_is_bookkeeping(profile->stream)) {
		add_spreads(json, profile);
		add_texts(json, writer->report, profile);
		add_functions(writer, &stacks);
		if (!writer->index) {
			add_ranking(writer, "stacks", &stacks, false);
			add_ranking(writer, "threads", &threads, true);
		}
	}
	json_end_object(json);
}

static void add_strings(struct json *json, const char *key, const string_vector *strings)
{
	json_begin_array(json, key);
	vector_each(string, strings)
		json_string(json, NULL, *string);
	json_end_array(json);
}

static void add_recording(struct json *json, const struct report *report)
{
	const struct analysis *analysis = report->analysis;
	const struct recording *recording = analysis->recording;
	SCOPED(strings_deinit) string_vector caveats = {};

	finding_list_caveats(&caveats, analysis);
	add_strings(json, "caveats", &caveats);
	json_string(json, "file", report->path);
	add_strings(json, "command", &recording->command_line);
	json_string(json, "host", recording->host.name);
	json_string(json, "kernel", recording->host.release);
	json_unsigned(json, "duration_ns", range_length(analysis->range));
	json_unsigned(json, "samples", analysis->samples);
	json_unsigned(json, "lost", analysis->lost);
	json_bool(json, "cut_short", recording->cut_short);
}

void json_report_add(struct json_report *writer)
{
	const struct report *report = writer->report;
	struct json *json = &writer->json;

	if (report->studies.count)
		finding_add_study(&writer->prose, report->studies.items[0]);
	else
		finding_add_recording(&writer->prose, report->analysis);
	json_report_say(writer, "finding");
	add_recording(json, report);
	if (report->window)
		json_report_add_window(writer, "window", report->window, true);

	json_begin_array(json, "windows");
	vector_each(study, &report->studies)
		json_report_add_study(writer, *study);
	json_end_array(json);
	parts_add_json(json, report);

	json_begin_array(json, "events");
	vector_each(profile, &report->analysis->profiles)
		add_profile(writer, profile);
	json_end_array(json);

	json_begin_array(json, "histograms");
	vector_each(histogram, &report->analysis->recording->histograms)
		if (!(*histogram)->is_duration)
			histogram_add_json(json, NULL, *histogram);
	json_end_array(json);
	buffer_deinit(&writer->prose);
}

void report_add_json(struct buffer *out, const struct report *report)
{
	struct json_report writer = {{out}, report, &report->analysis->lexicon};

	json_begin_object(&writer.json, NULL);
	json_report_add(&writer);
	json_end_object(&writer.json);
	json_end_line(&writer.json);
}
