/* The report as one web page: the files of page/, and their data as JSON. */
#include "analysis/flame.h"
#include "base/file.h"
#include "base/text.h"
#include "output/report/json.h"
#include "output/report/prose.h"

/* With these, the flame graphs take about 5 MB at most, whatever was recorded. */
#define FLAME_NODES 30000
#define ROOM_FOR_NAMES (4 * MIB)
#define LONGEST_NAME 256
#define SHORTEST_NAME 16
#define DEEPEST_STACK 64

extern const struct embedded_file page_files[];

static size_t function_number(struct json_report *writer, u32 function)
{
	return tallies_add(&writer->index->functions, function, 1, 0);
}

/* Empties STACKS into an object whose `nodes` are runs of depth, function and the two values. */
static void add_tree(struct json_report *writer, const char *kind, flame_stacks *stacks,
		     size_t limit)
{
	struct json *json = &writer->json;
	SCOPED(vector_deinit) flame_nodes nodes = flame_merge(writer->lexicon, stacks, limit);

	json_begin_object(json, NULL);
	json_string(json, "kind", kind);
	json_begin_array(json, "values");
	for (size_t i = 0; i < FLAME_VALUES; i++) {
		double sum = 0;

		vector_each(stack, stacks)
			sum += stack->values[i];
		json_double(json, NULL, sum);
	}
	json_end_array(json);
	json_begin_array(json, "nodes");
	vector_each(node, &nodes) {
		json_unsigned(json, NULL, node->depth);
		json_unsigned(json, NULL, function_number(writer, node->function));
		for (size_t i = 0; i < FLAME_VALUES; i++)
			buffer_printf(json_value(json, NULL), "%.0f", node->values[i]);
	}
	json_end_array(json);
	json_end_object(json);
	stacks->count = 0;
}

static void add_study_flame(struct json_report *writer, const struct study *study, size_t limit)
{
	SCOPED(vector_deinit) flame_stacks stacks = {};

	json_begin_array(&writer->json, NULL);
	for (enum thread_state state = 0; state < STATE_COUNT; state++) {
		SCOPED(tallies_deinit) struct tallies places = {};

		vector_each(piece, &study->evidence.pieces) {
			if (piece->span.state != state)
				continue;

			size_t place = tallies_add(&places, piece->span.stack, 1, 0);

			if (place == stacks.count)
				vector_push(&stacks, {piece->span.stack});
			stacks.items[place].values[piece->group] +=
				piece_share(&study->evidence, piece);
		}
		add_tree(writer, state_names[state], &stacks, limit / STATE_COUNT);
	}
	json_end_array(&writer->json);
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
	add_tree(writer, stream_counts_time(profile->stream) ? "time" : "count", &stacks, limit);
}

static void add_flames(struct json_report *writer)
{
	const struct report *report = writer->report;
	size_t graphs = report->studies.count;

	vector_each(profile, &report->analysis->profiles)
		graphs += has_flame(profile);

	json_begin_array(&writer->json, "window_flames");
	vector_each(study, &report->studies)
		add_study_flame(writer, *study, FLAME_NODES / graphs);
	json_end_array(&writer->json);

	json_begin_array(&writer->json, "event_flames");
	vector_each(profile, &report->analysis->profiles) {
		if (has_flame(profile))
			add_profile_flame(writer, profile, FLAME_NODES / graphs);
		else
			json_null(&writer->json, NULL);
	}
	json_end_array(&writer->json);
}

static void add_stacks(struct json_report *writer)
{
	struct json *json = &writer->json;

	json_begin_array(json, "stacks");
	vector_each(stack, &writer->index->stacks.all) {
		struct chain chain = lexicon_stack(writer->lexicon, stack->key);

		json_begin_array(json, NULL);
		for (size_t place = 0; place < MIN(chain.count, DEEPEST_STACK); place++)
			json_unsigned(json, NULL, function_number(writer, chain.functions[place]));
		json_end_array(json);
	}
	json_end_array(json);
}

/* Cuts the names ever shorter until they fit. */
static void add_functions(struct json_report *writer)
{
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
	add_flames(&writer);
	add_stacks(&writer);
	add_functions(&writer);
	json_end_object(&writer.json);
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
