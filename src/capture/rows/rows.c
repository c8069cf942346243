#include "capture/rows/rows.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/sources.h"
#include "plan/windows.h"
#include "symbols/symbolizer.h"

#define KEYS_DEFAULT (1 << 17)
#define CELLS_MIN (1 << 14) /* the rest of each table needs cells too */

/* The numbers of a cell's stacks among those of its table. */
struct cell_stacks {
	u64 user, kernel;
};

struct rows {
	struct source source;
	VECTOR(struct row_recipe) recipes;
	row_table_vector tables;

	struct rows_config config;
	struct area cells, cpus;
	const struct builtin *builtin;

	const struct ring_set *stack_rings;
	const struct stream_writer *stack_writer;
	struct sink stack_namer;
	struct symbolizer *symbolizer;
	struct table stacks; /* by cell */
};

static struct rows *rows_of(const struct tracer *tracer)
{
	return tracer_source(tracer, &rows_source);
}

static u32 keys_max(const struct tracer *tracer)
{
	return tracer->plan->request->max_keys ?: KEYS_DEFAULT;
}

/* Requests have no PROBE. */
static struct error *add_recipe(struct tracer *tracer, const void *subject,
				const struct row_request *request, const struct probe *probe,
				const struct probe *end)
{
	struct rows *rows =
		rows_of(tracer) ?: tracer_add_source(tracer, &rows_source, sizeof(*rows));
	struct row_recipe *recipe =
		vector_push(&rows->recipes, {subject, .number = rows->tables.count + 1,
					     .keys_max = keys_max(tracer)});

	TRY(probe ? row_recipe_init(recipe, request, probe, end)
		  : row_recipe_init_for_requests(recipe, request));
	vector_push(&rows->tables, recipe->table);
	rows->config.key_words = MAX(rows->config.key_words, recipe->key_size / sizeof(u64));
	if (recipe->stacks && !rows->stack_rings) {
		rows->stack_rings = runtime_add_ring_set(tracer->runtime, RING_USUAL);
		tracer->names_addresses = true;
	}
	return NULL;
}

static struct error *plan_window(struct tracer *tracer, const struct planned_window *window)
{
	if (!window->selector->rows)
		return NULL;
	TRY(add_recipe(tracer, window, window->selector->rows,
		       window->begins.count ? window->begins.items[0].probe : NULL,
		       window->ends.count ? window->ends.items[0].probe : NULL));

	const struct row_recipe *recipe = rows_recipe(tracer, window);

	recipe->table->has_durations = !recipe->table->histogram;
	if (recipe->stacks)
		return error_hint(error_usage("--by: a window cannot go by a stack"),
				  "'weir record --window' keeps the stacks of the slow ones");
	return NULL;
}

static struct error *rows_plan(struct tracer *tracer)
{
	vector_each(event, &tracer->plan->events)
		vector_each(probe, &event->probes)
			if (event->selector->rows)
				TRY(add_recipe(tracer, *probe, event->selector->rows, *probe,
					       NULL));
	if (tracer->plan->windows)
		vector_each(window, &tracer->plan->windows->windows)
			TRY(plan_window(tracer, window));
	return NULL;
}

static size_t cell_size(const struct rows *rows)
{
	return sizeof(struct row_cell) + rows->config.key_words * sizeof(u64);
}

static const struct row_cell *cell_at(const struct rows *rows, u64 index)
{
	return (const struct row_cell *)(rows->cells.memory + sizeof(struct row_cells) +
					 index * cell_size(rows));
}

static struct error *rows_create(struct source *source)
{
	static const struct terms with_stacks = {.call_graph.mode = CALL_GRAPH_FP};
	struct rows *rows = container_of(source, struct rows, source);
	struct tracer *tracer = source->tracer;
	struct rows_config *config = &rows->config;

	config->seed = tracer->runtime->secret;
	config->keyed_max = keys_max(tracer);
	for (config->cell_count = CELLS_MIN; config->cell_count < 2 * config->keyed_max;)
		config->cell_count *= 2;
	TRY(area_init(&rows->cells, "weir_rows",
		      sizeof(struct row_cells) + config->cell_count * cell_size(rows), 1));
	TRY(area_init(&rows->cpus, "weir_cpu_rows", sizeof(struct row_cpu),
		      tracer->runtime->cpu_count));
	if (rows->stack_rings) {
		TRY(tracer_add_stream(
			tracer, rows->stack_rings, "weir:row_stacks",
			&(struct format){.size = FORMAT_PREFIX + sizeof(struct row_stacks_record)},
			&with_stacks, &rows->stack_writer));
		tracer->recording->streams.items[rows->stack_writer->stream->index]->is_internal =
			true;
	}
	return tracer_add_builtin(tracer, "rows", config, sizeof(*config), &rows->builtin);
}

const struct row_recipe *rows_recipe(const struct tracer *tracer, const void *subject)
{
	const struct rows *rows = rows_of(tracer);

	if (rows)
		vector_each(recipe, &rows->recipes)
			if (recipe->subject == subject)
				return recipe;
	return NULL;
}

u32 rows_hit_size(const struct tracer *tracer)
{
	return sizeof(struct row_hit) + rows_of(tracer)->config.key_words * sizeof(u64);
}

struct error *rows_load(struct tracer *tracer, const struct row_recipe *recipe,
			const struct front *front, struct attachment attachment)
{
	const struct rows *rows = rows_of(tracer);
	struct bindings bindings = {
		.areas = {[ROWS_AREA_CELLS] = &rows->cells, [ROWS_AREA_CPU] = &rows->cpus},
		.records[ROWS_RECORD_STACKS] = {rows->stack_writer,
						sizeof(struct row_stacks_record)},
		.front = front,
	};

	TRY(builtin_load(rows->builtin, recipe->stacks ? "weir_stack_rows" : "weir_rows",
			 tracer->runtime, attachment.site, &bindings, &attachment.program));
	tracer_attach(tracer, &attachment);
	return NULL;
}

/* Stacks that differ only in addresses get one number, and so one row. */
static u64 intern_stack(struct row_table *table, struct stack stack, bool of_kernel)
{
	SCOPED(buffer_deinit) struct buffer names = {};

	for (size_t i = 0; i < stack.count; i++) {
		const struct frame *frame = stack.frames[i];

		if (frame->in_kernel != of_kernel)
			continue;
		if (frame->symbol)
			buffer_add_text(&names, frame->symbol);
		else
			buffer_printf(&names, "[%s]",
				      frame->object ? basename(frame->object) : "unknown");
		buffer_add_char(&names, '\0');
	}
	return intern(&table->stacks, buffer_text(&names), names.size);
}

static struct error *name_stacks(struct sink *sink, const struct event *event)
{
	static const struct symbolizer_options options = {.fleeting_frames = true};
	struct rows *rows = container_of(sink, struct rows, stack_namer);
	struct row_stacks_record record;

	if (event->kind != EVENT_SAMPLE || event->stream != rows->stack_writer->stream)
		return sink_event(sink->next, event);
	memcpy(&record, event->sample.raw.data + FORMAT_PREFIX, sizeof(record));
	rows->symbolizer =
		rows->symbolizer ?: symbolizer_new(rows->source.tracer->recording, &options);

	struct row_table *table = rows->tables.items[record.table - 1];
	struct stack stack = symbolizer_stack(rows->symbolizer, event);

	free(table_put(&rows->stacks, record.cell,
		       NEW(struct cell_stacks, intern_stack(table, stack, false),
			   intern_stack(table, stack, true))));
	return NULL;
}

static void rows_add_stages(struct source *source)
{
	static const struct sink_ops ops = {.event = name_stacks};
	struct rows *rows = container_of(source, struct rows, source);

	rows->stack_namer.ops = &ops;
	if (rows->stack_writer)
		tracer_add_stage(source->tracer, &rows->stack_namer);
}

/* False while they have not come. */
static bool fill_in_stacks(const struct rows *rows, u64 index, const struct format *format,
			   u64 *key)
{
	vector_each(field, &format->fields) {
		if (!text_is(field->c_type, ROW_STACK_TYPE))
			continue;

		const struct cell_stacks *stacks = table_get(&rows->stacks, index);

		if (!stacks)
			return false;
		key[field->offset / sizeof(u64)] =
			text_is(field->name, "ustack") ? stacks->user : stacks->kernel;
	}
	return true;
}

static void read_totals(const struct rows *rows, u64 index, const struct row_totals *totals)
{
	const struct row_cell *cell = cell_at(rows, index);
	u32 number = __atomic_load_n(&cell->table, __ATOMIC_ACQUIRE);
	struct row_totals now = *totals;
	u64 key[ROW_KEY_MAX / sizeof(u64)];

	if (!number || !now.count)
		return;

	struct row_table *table = rows->tables.items[number - 1];

	memcpy(key, cell->key, table->key->size);
	row_table_add(table,
		      !cell->is_rest && fill_in_stacks(rows, index, table->key, key) ? key : NULL,
		      cell->bucket, &now);
}

const row_table_vector *rows_read(struct tracer *tracer)
{
	static const row_table_vector none;
	const struct rows *rows = rows_of(tracer);

	if (!rows)
		return &none;
	vector_each(recipe, &rows->recipes)
		if (!recipe->is_of_requests)
			row_table_clear(recipe->table);
	for (u64 index = 0; index < rows->config.cell_count; index++)
		read_totals(rows, index, &cell_at(rows, index)->totals);
	for (u32 cpu = 0; cpu < rows->cpus.copies; cpu++) {
		const struct row_cpu *own = area_copy(&rows->cpus, cpu);

		for (size_t i = 0; i < ROW_LOCAL_TOTALS; i++)
			if (own->locals[i].cell)
				read_totals(rows, own->locals[i].cell - 1, &own->locals[i].totals);
	}
	return &rows->tables;
}

static void rows_finish(struct source *source)
{
	const struct rows *rows = container_of(source, struct rows, source);
	const struct row_cells *all = (const struct row_cells *)rows->cells.memory;
	bool has_buckets = false;

	vector_each(table, &rows->tables)
		has_buckets |= (*table)->histogram || (*table)->has_durations;
	if (all->keyed >= rows->config.keyed_max)
		vector_push(&source->tracer->summary,
			    xasprintf("the table was full at %s keys%s; --max-keys makes more room",
				      show_count(rows->config.keyed_max).text,
				      has_buckets
					      ? " and buckets, so any row may lack hits that "
						"are counted in the last"
					      : ", and later ones are counted in the last row"));
	if (all->unplaced)
		log_warning("%llu hits found no room at all; --max-keys makes more", all->unplaced);
}

static void rows_free(struct source *source)
{
	struct rows *rows = container_of(source, struct rows, source);

	vector_each(recipe, &rows->recipes)
		row_recipe_deinit(recipe);
	vector_deinit(&rows->recipes);
	vector_deinit(&rows->tables);
	table_each(entry, &rows->stacks)
		free(entry->value);
	table_deinit(&rows->stacks);
	if (rows->symbolizer)
		symbolizer_free(rows->symbolizer);
	area_deinit(&rows->cells);
	area_deinit(&rows->cpus);
}

const struct source_ops rows_source = {
	.plan = rows_plan,
	.load = rows_create,
	.add_stages = rows_add_stages,
	.finish = rows_finish,
	.free = rows_free,
};
