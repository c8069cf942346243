#include "capture/rig.h"

#include "base/text.h"
#include "capture/sources.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>

/* Unless -m says otherwise, all rings share the budget. Clearing them is most of the start-up. */
#define RING_BUDGET (128 * MIB)
#define RING_SMALLEST (128 * KIB)
#define RING_USUAL (8 * MIB)

void rig_deinit(struct rig *rig)
{
	vector_each(stage, &rig->stages)
		sink_free(*stage);
	windows_free(rig->windows);
	vector_each(attachment, &rig->attachments)
		close(attachment->program);
	vector_each(array, &rig->program_arrays)
		close(*array);
	vector_each(outlet, &rig->outlets)
		free(*outlet);
	vector_each(site, &rig->own_sites) {
		free((*site)->target);
		free(*site);
	}
	vector_deinit(&rig->stages);
	vector_deinit(&rig->attachments);
	vector_deinit(&rig->program_arrays);
	vector_deinit(&rig->outlets);
	vector_deinit(&rig->own_sites);
	free(rig->outcome.streams);
	strings_deinit(&rig->summary);
	recording_free(rig->recording);
	runtime_free(rig->runtime);
}

struct error *rig_add_bounded_lane(struct rig *rig, u32 enough, const struct lane **lane)
{
	const struct plan *plan = rig->plan;
	u64 share = RING_BUDGET / (MAX(plan->lane_count, 1) * rig->runtime->cpu_count);
	u64 size = RING_SMALLEST;

	while (2 * size <= MIN(share, enough))
		size *= 2;
	*lane = NULL;
	if (plan->request->mode == MODE_STAT)
		return NULL;
	return runtime_add_lane(rig->runtime, plan->request->ring_size ?: size, lane);
}

struct error *rig_add_lane(struct rig *rig, const struct lane **lane)
{
	return rig_add_bounded_lane(rig, RING_USUAL, lane);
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

struct error *rig_add_outlet(struct rig *rig, const struct lane *lane, const char *name,
			     const struct format *format, const struct terms *terms,
			     const struct outlet **outlet)
{
	static const struct terms none;

	terms = terms ?: &none;

	struct stream *stream = find_or_add_stream(rig->recording, terms->name ?: name, format);
	struct call_graph call_graph = terms->call_graph;

	if (!call_graph.mode)
		call_graph = format ? rig->plan->call_graph : rig->plan->sampler_call_graph;
	if (stream->index >= STREAMS_MAX)
		return error_usage("there are more than %d events", STREAMS_MAX);
	stream->has_stacks |= call_graph.mode >= CALL_GRAPH_FP;
	stream->is_ungated |= terms->ungated;
	stream->period = terms->period ?: stream->period;
	*outlet = *vector_push(&rig->outlets, NEW(struct outlet, stream, lane, call_graph));
	return NULL;
}

struct error *rig_btf_site(struct rig *rig, const char *tracepoint, const struct site **site)
{
	AUTO_FREE char *type = xasprintf("btf_trace_%s", tracepoint);
	struct btf *btf = NULL;

	TRY(kernel_btf(rig->plan->kernel, &btf));

	s32 id = btf__find_by_name_kind(btf, type, BTF_KIND_TYPEDEF);

	if (id < 0)
		return error_new("this kernel lacks the tracepoint %s, which weir needs",
				 tracepoint);
	*site = *vector_push(&rig->own_sites, NEW(struct site, .hook = HOOK_TP_BTF,
						  .target = xstrdup(tracepoint), .id = id,
						  .is_syscall = text_is(tracepoint, "sys_enter") ||
								text_is(tracepoint, "sys_exit")));
	return NULL;
}

struct error *rig_add_program_array(struct rig *rig, const char *name, u32 size, int *fd)
{
	*fd = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, NULL, sizeof(u32), sizeof(int), size, NULL);
	if (*fd < 0)
		return error_errno(errno, "cannot create the map %s", name);
	vector_push(&rig->program_arrays, *fd);
	return NULL;
}

void rig_attach(struct rig *rig, const struct attachment *attachment)
{
	vector_push(&rig->attachments, *attachment);
}

struct error *rig_load(struct rig *rig, struct program *program, const char *name,
		       const struct terms *terms, const struct outlet *outlet)
{
	struct attachment attachment = {.site = program->site, .terms = terms, .outlet = outlet};

	TRY(program_load(program, name, NULL, &attachment.program, NULL));
	rig_attach(rig, &attachment);
	return NULL;
}

void rig_order(struct rig *rig)
{
	size_t count = rig->attachments.count;
	AUTO_FREE struct attachment *loaded =
		xmemdup(rig->attachments.items, count * sizeof(*loaded));

	rig->attachments.count = 0;
	for (enum turn turn = TURN_SCOPE; turn <= TURN_WINDOW_END; turn++)
		for (size_t i = 0; i < count; i++)
			if (loaded[i].turn == turn)
				rig_attach(rig, &loaded[i]);
}

void rig_add_stage(struct rig *rig, struct sink *stage)
{
	vector_push(&rig->stages, stage);
}
