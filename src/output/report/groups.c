#include "output/report/groups.h"

#include "analysis/profile.h"
#include "base/text.h"
#include "base/units.h"
#include "output/value.h"

#define ROWS_SHOWN 20
#define GROUPS_MAX (1 << 20) /* of all streams together; later ones count as one */
#define COLUMN_MAX 60
#define NO_ROOM UINT32_MAX

enum key_kind {
	KEY_COMM,
	KEY_PID,
	KEY_TID,
	KEY_CPU,
	KEY_OBJECT,
	KEY_FUNCTION,
	KEY_LINE,
	KEY_FIELD,
};

struct key {
	enum key_kind kind;
	const char *name;
};

/* The last ones are perf's words. */
static const struct key known_keys[] = {
	{KEY_COMM, "comm"},	  {KEY_PID, "pid"},	  {KEY_TID, "tid"},
	{KEY_CPU, "cpu"},	  {KEY_OBJECT, "object"}, {KEY_FUNCTION, "function"},
	{KEY_LINE, "line"},	  {KEY_OBJECT, "dso"},	  {KEY_FUNCTION, "sym"},
	{KEY_FUNCTION, "symbol"}, {KEY_LINE, "srcline"},
};

struct grouped {
	bool is_wanted;
	struct tallies groups; /* by the number of their cells */
};

struct groups {
	struct sink sink;
	struct groups_options options;
	struct buffer *out;
	const struct recording *recording;
	struct symbolizer *symbolizer;
	VECTOR(struct key) keys;
	VECTOR(struct grouped) streams;

	/* A group is known by its cells, as they will be printed, each ended by a NUL. */
	struct interner cells;
	struct buffer row;
};

/* As in expressions, `args.pid` is the field where `pid` is the task's. */
static struct key key_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_keys); i++)
		if (text_is(name, known_keys[i].name))
			return known_keys[i];
	return (struct key){KEY_FIELD, text_after(name, "args.") ?: name};
}

static bool has_key(const struct stream *stream, const struct key *key)
{
	return key->kind != KEY_FIELD || (stream->format && format_find(stream->format, key->name));
}

/* weir's own streams are shown only for a field of theirs, such as a window's label. */
static bool is_wanted(const struct groups *groups, const struct stream *stream)
{
	bool is_of_interest = !stream_is_bookkeeping(stream);

	vector_each(key, &groups->keys) {
		if (!has_key(stream, key))
			return false;
		is_of_interest |= key->kind == KEY_FIELD;
	}
	return is_of_interest;
}

static struct error *refuse_keys(const struct groups *groups)
{
	SCOPED(buffer_deinit) struct buffer fields = {};
	SCOPED(interner_deinit) struct interner seen = {};

	vector_each(stream, &groups->recording->streams) {
		if (!(*stream)->format || stream_is_bookkeeping(*stream))
			continue;
		vector_each(field, &(*stream)->format->fields) {
			size_t known = seen.by_number.count;

			if (intern(&seen, field->name, strlen(field->name)) == known &&
			    known < ROWS_SHOWN)
				buffer_printf(&fields, ", %s", field->name);
		}
	}
	return error_hint(error_usage("--sort: no event of the recording has all of those keys"),
			  "the keys are comm, pid, tid, cpu, object, function, line%s",
			  buffer_text(&fields));
}

static struct error *begin(struct sink *sink, const struct recording *recording)
{
	struct groups *groups = container_of(sink, struct groups, sink);
	struct symbolizer_options naming = groups->options.symbols;
	bool is_any_wanted = false;

	groups->recording = recording;
	vector_each(name, groups->options.keys)
		naming.source_lines |=
			vector_push(&groups->keys, key_named(*name))->kind == KEY_LINE;
	groups->symbolizer = symbolizer_new(recording, &naming);
	vector_each(stream, &recording->streams)
		is_any_wanted |=
			vector_push(&groups->streams, {is_wanted(groups, *stream)})->is_wanted;
	return is_any_wanted ? NULL : refuse_keys(groups);
}

static void add_text_cell(struct groups *groups, const char *text)
{
	if (groups->options.is_json)
		json_string(&(struct json){&groups->row}, NULL, text);
	else
		text_escape(&groups->row, text ?: "[unknown]", strlen(text ?: "[unknown]"), 0);
}

static void add_place_cell(struct groups *groups, enum key_kind kind, const struct event *event)
{
	static const struct frame unknown;
	struct stack stack = symbolizer_stack(groups->symbolizer, event);
	const struct frame *frame = stack.count ? stack.frames[0] : &unknown;
	const char *file = frame->source ?: frame->file;
	AUTO_FREE char *line =
		kind == KEY_LINE && file ? xasprintf("%s:%u", file, frame->line) : NULL;

	add_text_cell(groups, kind == KEY_OBJECT     ? frame->object
			      : kind == KEY_FUNCTION ? frame->symbol
						     : line);
}

static void add_field_cell(struct groups *groups, const char *name, const struct event *event)
{
	struct field field = *format_find(event->stream->format, name);

	if (!groups->options.is_json) {
		value_add_text(&groups->row, event->stream->format, &field, event->sample.raw);
		return;
	}
	field.name = NULL;
	value_add_json(&(struct json){&groups->row}, event->stream->format, &field,
		       event->sample.raw);
}

static void add_cell(struct groups *groups, const struct key *key, const struct event *event)
{
	const u32 ids[] = {[KEY_PID] = event->pid, [KEY_TID] = event->tid, [KEY_CPU] = event->cpu};

	if (key->kind == KEY_COMM)
		add_text_cell(groups, symbolizer_comm(groups->symbolizer, event->pid, event->tid));
	else if (key->kind <= KEY_CPU)
		buffer_add_signed(&groups->row, (s32)ids[key->kind]);
	else if (key->kind == KEY_FIELD)
		add_field_cell(groups, key->name, event);
	else
		add_place_cell(groups, key->kind, event);
	buffer_add_char(&groups->row, '\0');
}

static struct error *take(struct sink *sink, const struct event *event)
{
	struct groups *groups = container_of(sink, struct groups, sink);
	struct buffer *row = &groups->row;

	if (event->kind != EVENT_SAMPLE || !groups->streams.items[event->stream->index].is_wanted)
		return NULL;
	row->size = 0;
	vector_each(key, &groups->keys)
		add_cell(groups, key, event);

	bool has_room = interner_has_room(&groups->cells, row->data, row->size, GROUPS_MAX);

	tallies_add(&groups->streams.items[event->stream->index].groups,
		    has_room ? intern(&groups->cells, row->data, row->size) : NO_ROOM, 1,
		    event->sample.period ?: 1);
	return NULL;
}

static const char *cell_of(const struct groups *groups, const struct tally *group, size_t column)
{
	if (group->key == NO_ROOM)
		return "(no room)";

	const char *cell = (const char *)interned(&groups->cells, group->key).data;

	while (column--)
		cell += strlen(cell) + 1;
	return cell;
}

/* Without a GROUP it is the heading. */
static void add_cells(const struct groups *groups, const struct tally *group, const int *widths)
{
	for (size_t i = 0; i < groups->keys.count; i++)
		buffer_printf(groups->out, "  %-*s", i + 1 < groups->keys.count ? widths[i] : 0,
			      group ? cell_of(groups, group, i) : groups->keys.items[i].name);
	buffer_add_char(groups->out, '\n');
}

static void add_table(const struct groups *groups, const struct stream *stream,
		      const struct tallies *all)
{
	struct buffer *out = groups->out;
	size_t shown = MIN(all->all.count, groups->options.top ?: ROWS_SHOWN);
	AUTO_FREE int *widths = xcalloc(groups->keys.count, sizeof(int));

	for (size_t i = 0; i < groups->keys.count; i++) {
		size_t width = strlen(groups->keys.items[i].name);

		for (size_t row = 0; row < shown; row++)
			width = MAX(width, strlen(cell_of(groups, &all->all.items[row], i)));
		widths[i] = MIN(width, COLUMN_MAX);
	}
	buffer_add_text(out, out->size ? "\n" : "");
	text_escape(out, stream->name, strlen(stream->name), 0);
	buffer_printf(out, ": %s %s%s\n%8s %12s", show_count(all->count).text, stream_noun(stream),
		      all->count == 1 ? "" : "s", "share", "count");
	add_cells(groups, NULL, widths);
	for (const struct tally *group = all->all.items; group < all->all.items + shown; group++) {
		buffer_printf(out, "%7.2f%% %12s",
			      100.0 * (double)group->weight / (double)all->weight,
			      show_count(group->count).text);
		add_cells(groups, group, widths);
	}
	if (shown < all->all.count)
		buffer_printf(out, "  and %s more; --top shows them\n",
			      show_count(all->all.count - shown).text);
}

static void add_json(const struct groups *groups, struct json *json, const struct stream *stream,
		     const struct tallies *all)
{
	size_t shown = MIN(all->all.count, groups->options.top ?: SIZE_MAX);

	json_begin_object(json, NULL);
	json_string(json, "name", stream->name);
	json_unsigned(json, "count", all->count);
	json_unsigned(json, "weight", all->weight);
	json_begin_array(json, "rows");
	for (const struct tally *group = all->all.items; group < all->all.items + shown; group++) {
		json_begin_object(json, NULL);
		if (group->key == NO_ROOM) {
			json_null(json, "key");
		} else {
			json_begin_array(json, "key");
			for (size_t i = 0; i < groups->keys.count; i++)
				buffer_add_text(json_value(json, NULL), cell_of(groups, group, i));
			json_end_array(json);
		}
		json_unsigned(json, "count", group->count);
		json_unsigned(json, "weight", group->weight);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static struct error *end(struct sink *sink)
{
	struct groups *groups = container_of(sink, struct groups, sink);
	struct json json = {groups->out};

	if (groups->options.is_json) {
		json_begin_object(&json, NULL);
		json_begin_array(&json, "events");
	}
	vector_each(grouped, &groups->streams) {
		const struct stream *stream =
			groups->recording->streams.items[grouped - groups->streams.items];

		tallies_rank(&grouped->groups);
		if (grouped->groups.count && groups->options.is_json)
			add_json(groups, &json, stream, &grouped->groups);
		else if (grouped->groups.count)
			add_table(groups, stream, &grouped->groups);
	}
	if (groups->options.is_json) {
		json_end_array(&json);
		json_end_object(&json);
		json_end_line(&json);
	} else if (!groups->out->size) {
		buffer_add_text(groups->out, "No event with those keys was recorded.\n");
	}
	return NULL;
}

static void groups_free(struct sink *sink)
{
	struct groups *groups = container_of(sink, struct groups, sink);

	vector_each(grouped, &groups->streams)
		tallies_deinit(&grouped->groups);
	vector_deinit(&groups->streams);
	vector_deinit(&groups->keys);
	interner_deinit(&groups->cells);
	buffer_deinit(&groups->row);
	symbolizer_free(groups->symbolizer);
	free(groups);
}

struct sink *groups_new(const struct groups_options *options, struct buffer *out)
{
	static const struct sink_ops ops = {
		.begin = begin, .event = take, .end = end, .free = groups_free};

	return &NEW(struct groups, {&ops}, *options, out)->sink;
}
