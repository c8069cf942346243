/* The report as one web page: the files of page/, and their data as JSON. */
#include "output/report/page.h"

#include "base/file.h"
#include "base/text.h"
#include "output/report/story.h"
#include "output/value.h"

/* With these, the flame graphs take about 5 MB at most, whatever was recorded. */
#define FLAME_NODES 30000
#define ROOM_FOR_NAMES (4 * MIB)
#define LONGEST_NAME 256
#define SHORTEST_NAME 16
#define DEEPEST_STACK 64
#define LARGEST_EXAMPLE (4 * KIB)

extern const struct embedded_file page_files[];

void page_add_tree(struct json_report *writer, const char *kind, flame_stacks *stacks, size_t limit)
{
	struct json *json = &writer->json;
	SCOPED(vector_deinit) flame_nodes nodes = flame_merge(writer->lexicon, stacks, limit);
	bool is_trimmed = false;
	double sum = 0;

	vector_each(stack, stacks) {
		size_t depth = stack->node ? nodes.items[stack->node - 1].depth + 1 : 0;

		sum += stack->values[0];
		is_trimmed |= depth < lexicon_stack(writer->lexicon, stack->stack).count;
	}
	json_begin_object(json, "tree");
	json_string(json, "kind", kind);
	json_double(json, "value", sum);
	json_bool(json, "trimmed", is_trimmed);
	json_begin_array(json, "nodes");
	vector_each(node, &nodes) {
		json_unsigned(json, NULL, node->depth);
		json_unsigned(json, NULL, json_report_function_number(writer, node->function));
		buffer_printf(json_value(json, NULL), "%.0f", node->values[0]);
	}
	json_end_array(json);
	json_end_object(json);
}

static bool has_flame(const struct profile *profile)
{
	return profile->stacks.count && (profile->stream->has_stacks || !profile->stream->format) &&
	       !stream_is_bookkeeping(profile->stream);
}

static void add_profile_flame(struct json_report *writer, const struct profile *profile,
			      size_t limit)
{
	SCOPED(tallies_deinit) struct tallies tallies = profile_stacks(profile);
	SCOPED(vector_deinit) flame_stacks stacks = {};

	vector_each(tally, &tallies.all)
		vector_push(&stacks, {tally->key, {(double)tally->weight}});
	page_add_tree(writer, stream_counts_time(profile->stream) ? "time" : "count", &stacks,
		      limit);
}

static void add_examples(struct json_report *writer, const struct profile *profile)
{
	struct json *json = &writer->json;

	json_begin_array(json, "records");
	vector_each(example, &profile->examples) {
		if (stream_is_bookkeeping(profile->stream) || example->raw.size > LARGEST_EXAMPLE)
			continue;
		json_begin_object(json, NULL);
		json_report_add_thread(writer, example->thread);
		fields_add_json(json, "fields", profile->stream->format,
				(struct bytes){(const u8 *)example->raw.data, example->raw.size});
		json_end_object(json);
	}
	json_end_array(json);
}

static void add_graphs(struct json_report *writer)
{
	const struct report *report = writer->report;
	size_t graphs = report->studies.count;

	vector_each(profile, &report->analysis->profiles)
		graphs += has_flame(profile);

	json_begin_array(&writer->json, "explored");
	vector_each(study, &report->studies)
		page_add_windows(writer, *study, FLAME_NODES / graphs);
	json_end_array(&writer->json);

	json_begin_array(&writer->json, "profiles");
	vector_each(profile, &report->analysis->profiles) {
		json_begin_object(&writer->json, NULL);
		if (has_flame(profile))
			add_profile_flame(writer, profile, FLAME_NODES / graphs);
		add_examples(writer, profile);
		json_end_object(&writer->json);
	}
	json_end_array(&writer->json);
}

static void add_context(struct json *json, const struct report *report)
{
	json_unsigned(json, "start_ns", report->analysis->range.start);
	json_unsigned(json, "top", report->top);
	json_begin_object(json, "asked");
	json_string(json, "label", report->choice.label);
	json_unsigned(json, "slower_than_ns", report->choice.slower_than);
	json_end_object(json);
}

static void add_stacks(struct json_report *writer)
{
	struct json *json = &writer->json;

	json_begin_array(json, "stacks");
	vector_each(stack, &writer->index->stacks.all) {
		struct chain chain = lexicon_stack(writer->lexicon, stack->key);

		json_begin_array(json, NULL);
		for (size_t place = 0; place < MIN(chain.count, DEEPEST_STACK); place++)
			json_unsigned(json, NULL,
				      json_report_function_number(writer, chain.functions[place]));
		json_end_array(json);
	}
	json_end_array(json);
}

/* Says for each file whose functions lack names how to get them. Returns those files, in order. */
static struct tallies add_remedies(struct json_report *writer)
{
	struct tallies files = {};

	json_begin_array(&writer->json, "remedies");
	vector_each(number, &writer->index->functions.all) {
		const struct function *function = lexicon_function(writer->lexicon, number->key);
		size_t known = files.all.count;

		if (function_lacks_name(function) &&
		    tallies_add(&files, (uintptr_t)function->object, 1, 0) == known) {
			advice_add_for_name(&writer->prose, function);
			json_report_say(writer, NULL);
		}
	}
	json_end_array(&writer->json);
	return files;
}

/* Cuts the names ever shorter until they fit. */
static void add_functions(struct json_report *writer)
{
	SCOPED(tallies_deinit) struct tallies files = add_remedies(writer);
	SCOPED(buffer_deinit) struct buffer name = {};
	struct json *json = &writer->json;
	size_t start = json->out->size;

	for (size_t columns = LONGEST_NAME; columns >= SHORTEST_NAME; columns /= 2) {
		json->out->size = start;
		json_begin_array(json, "functions");
		vector_each(number, &writer->index->functions.all) {
			const struct function *function =
				lexicon_function(writer->lexicon, number->key);

			name.size = 0;
			add_name_within(&name, function->name, columns);
			json_begin_array(json, NULL);
			json_string(json, NULL, buffer_text(&name));
			json_unsigned(json, NULL, function->layer);
			if (function_lacks_name(function))
				json_unsigned(json, NULL,
					      tallies_place(&files, (uintptr_t)function->object));
			json_end_array(json);
		}
		json_end_array(json);
		if (json->out->size - start <= ROOM_FOR_NAMES)
			break;
	}
}

static void add_data(struct buffer *out, const struct report *report)
{
	struct page_index index = {};
	struct json_report writer = {
		{out, .in_html = true}, report, &report->analysis->lexicon, &index};

	json_begin_object(&writer.json, NULL);
	json_report_add(&writer);
	add_context(&writer.json, report);
	add_graphs(&writer);
	add_stacks(&writer);
	add_functions(&writer);
	json_end_object(&writer.json);
	buffer_deinit(&writer.prose);
	tallies_deinit(&index.stacks);
	tallies_deinit(&index.functions);
}

static void add_files(struct buffer *out, const char *glob)
{
	for (const struct embedded_file *file = page_files; file->name; file++)
		if (text_matches(file->name, glob))
			buffer_add(out, file->data, file->size);
}

/* In the frame, {{data}} stands for the data and any other {{GLOB}} for those files. */
void report_add_page(struct buffer *out, const struct report *report)
{
	SCOPED(buffer_deinit) struct buffer frame = {};

	add_files(&frame, "*.html");

	const char *rest = buffer_text(&frame);

	for (const char *open; (open = strstr(rest, "{{")); rest = strstr(open, "}}") + 2) {
		AUTO_FREE char *name = xstrndup(open + 2, strcspn(open + 2, "}"));

		buffer_add(out, rest, open - rest);
		if (text_is(name, "data"))
			add_data(out, report);
		else
			add_files(out, name);
	}
	buffer_add_text(out, rest);
}
