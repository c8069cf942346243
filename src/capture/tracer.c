#include "capture/tracer.h"

#include "base/text.h"
#include "capture/python.h"
#include "capture/sources.h"
#include "languages/python/walker.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>

void tracer_deinit(struct tracer *tracer)
{
	vector_each(stage, &tracer->stages)
		sink_free(*stage);
	vector_each(source, &tracer->sources) {
		if ((*source)->ops->free)
			(*source)->ops->free(*source);
		free(*source);
	}
	vector_each(attachment, &tracer->attachments)
		close(attachment->program);
	vector_each(array, &tracer->program_arrays)
		close(*array);
	python_walker_free(tracer->python_walker);
	vector_each(builtin, &tracer->builtins)
		builtin_free(*builtin);
	vector_each(writer, &tracer->writers)
		free(*writer);
	vector_each(site, &tracer->own_sites) {
		free((*site)->target);
		free(*site);
	}
	vector_deinit(&tracer->stages);
	vector_deinit(&tracer->sources);
	vector_deinit(&tracer->attachments);
	vector_deinit(&tracer->program_arrays);
	vector_deinit(&tracer->builtins);
	vector_deinit(&tracer->writers);
	vector_deinit(&tracer->own_sites);
	free(tracer->outcome.streams);
	strings_deinit(&tracer->summary);
	recording_free(tracer->recording);
	runtime_free(tracer->runtime);
}

void *tracer_add_source(struct tracer *tracer, const struct source_ops *ops, size_t size)
{
	struct source *source = xcalloc(1, size);

	*source = (struct source){ops, tracer};
	return *vector_push(&tracer->sources, source);
}

void *tracer_source(const struct tracer *tracer, const struct source_ops *ops)
{
	vector_each(source, &tracer->sources)
		if ((*source)->ops == ops)
			return *source;
	return NULL;
}

const struct ring_set *tracer_add_ring_set(struct tracer *tracer, u32 enough)
{
	if (tracer->plan->request->mode == MODE_STAT)
		return NULL;
	return runtime_add_ring_set(tracer->runtime, enough);
}

static bool is_same_layout(const struct format *one, const struct format *other)
{
	if (!one || !other || one->fields.count != other->fields.count)
		return false;
	for (size_t i = 0; i < one->fields.count; i++) {
		const struct field *a = &one->fields.items[i], *b = &other->fields.items[i];

		if (!text_is(a->name, b->name) || a->kind != b->kind || a->offset != b->offset ||
		    a->size != b->size)
			return false;
	}
	return true;
}

static struct stream *find_or_add_stream(struct recording *recording, const char *name,
					 const struct format *format)
{
	vector_each(stream, &recording->streams)
		if (text_is((*stream)->name, name) && is_same_layout((*stream)->format, format))
			return *stream;
	return recording_add_stream(recording, name, format ? format_copy(format) : NULL);
}

struct error *tracer_add_stream(struct tracer *tracer, const struct ring_set *ring_set,
				const char *name, const struct format *format,
				const struct terms *terms, const struct stream_writer **writer)
{
	static const struct terms none;

	terms = terms ?: &none;

	struct stream *stream = find_or_add_stream(tracer->recording, terms->name ?: name, format);
	struct call_graph call_graph = terms->call_graph;

	if (!call_graph.mode)
		call_graph = format ? tracer->plan->call_graph : tracer->plan->sampler_call_graph;
	if (stream->index >= STREAMS_MAX)
		return error_usage("there are more than %d events", STREAMS_MAX);
	if (call_graph.mode >= CALL_GRAPH_FP && ring_set &&
	    tracer->plan->request->mode != MODE_STAT)
		TRY(tracer_add_python(tracer));
	stream->has_stacks |= call_graph.mode >= CALL_GRAPH_FP;
	stream->is_ungated |= terms->ungated;
	stream->period = terms->period ?: stream->period;
	*writer = *vector_push(&tracer->writers,
			       NEW(struct stream_writer, stream, ring_set, call_graph));
	return NULL;
}

struct error *tracer_btf_site(struct tracer *tracer, const char *tracepoint,
			      const struct site **site)
{
	AUTO_FREE char *type = xasprintf("btf_trace_%s", tracepoint);
	struct btf *btf = NULL;

	TRY(kernel_btf(tracer->plan->kernel, &btf));

	s32 id = btf__find_by_name_kind(btf, type, BTF_KIND_TYPEDEF);

	if (id < 0)
		return error_new("this kernel lacks the tracepoint %s, which weir needs",
				 tracepoint);
	*site = *vector_push(&tracer->own_sites,
			     NEW(struct site, .hook = HOOK_TP_BTF, .target = xstrdup(tracepoint),
				 .id = id,
				 .is_syscall = text_is(tracepoint, "sys_enter") ||
					       text_is(tracepoint, "sys_exit")));
	return NULL;
}

bool tracer_has_tracepoint(struct tracer *tracer, const char *tracepoint)
{
	const struct site *site;
	AUTO(error_free) struct error *absence = tracer_btf_site(tracer, tracepoint, &site);

	return !absence;
}

struct error *tracer_add_program_array(struct tracer *tracer, const char *name, u32 size, int *fd)
{
	*fd = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, NULL, sizeof(u32), sizeof(int), size, NULL);
	if (*fd < 0)
		return error_errno(errno, "cannot create the map %s", name);
	vector_push(&tracer->program_arrays, *fd);
	return NULL;
}

void tracer_attach(struct tracer *tracer, const struct attachment *attachment)
{
	vector_push(&tracer->attachments, *attachment);
}

struct error *tracer_load(struct tracer *tracer, struct program *program, const char *name,
			  struct attachment attachment)
{
	attachment.site = program->site;
	TRY(program_load(program, name, NULL, &attachment.program, NULL));
	tracer_attach(tracer, &attachment);
	return NULL;
}

struct error *tracer_add_builtin(struct tracer *tracer, const char *name, const void *config,
				 size_t size, const struct builtin **builtin)
{
	struct builtin **added = vector_push(&tracer->builtins, NULL);

	TRY(builtin_new(tracer->plan->kernel, name, config, size, added));
	*builtin = *added;
	return NULL;
}

struct error *tracer_load_builtin(struct tracer *tracer, const struct builtin *builtin,
				  const char *function, const char *tracepoint,
				  const struct bindings *bindings, enum turn turn)
{
	struct attachment attachment = {.turn = turn};

	TRY(tracer_btf_site(tracer, tracepoint, &attachment.site));
	TRY(builtin_load(builtin, function, tracer->runtime, attachment.site, bindings,
			 &attachment.program));
	tracer_attach(tracer, &attachment);
	return NULL;
}

void tracer_order(struct tracer *tracer)
{
	size_t count = tracer->attachments.count;
	AUTO_FREE struct attachment *loaded =
		xmemdup(tracer->attachments.items, count * sizeof(*loaded));

	tracer->attachments.count = 0;
	for (enum turn turn = TURN_SCOPE; turn <= TURN_WINDOW_END; turn++)
		for (size_t i = 0; i < count; i++)
			if (loaded[i].turn == turn)
				tracer_attach(tracer, &loaded[i]);
}

void tracer_add_stage(struct tracer *tracer, struct sink *stage)
{
	vector_push(&tracer->stages, stage);
}
