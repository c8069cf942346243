#include "languages/javascript/javascript.h"

#include "languages/javascript/frames.h"

static struct v8_process *process_of(struct vm *vm)
{
	return container_of(vm, struct v8_process, vm);
}

static void release(struct vm *vm)
{
	v8_process_deinit(process_of(vm));
	free(process_of(vm));
}

static struct error *attach(const struct vm *base, const struct vm_image *image, struct vm **vm)
{
	struct v8_process *process = NEW(struct v8_process, *base);
	struct error *error = v8_layout_init(&process->layout, image);

	if (error)
		release(&process->vm);
	else
		*vm = &process->vm;
	return error;
}

/* Node forks only to call exec, so it is not worth reading the symbols again. */
static struct vm *inherit(struct vm *parent, u32 pid)
{
	return NULL;
}

static void observe(struct vm *vm, const struct event *event)
{
	if (event->sample.user.mask)
		v8_read_ahead(process_of(vm), event);
}

static enum unwind_step step(struct vm *vm, const struct event *event, struct unwind_state *state,
			     struct stack_walk *walk)
{
	return v8_step(process_of(vm), event, state, walk);
}

static bool is_in_collector(const struct v8_layout *layout, u64 address)
{
	vector_each(function, &layout->collector)
		if (v8_span_has(*function, address))
			return true;
	return false;
}

/* The marker follows the outermost of the collector's frames. */
static void mark_collection(struct vm *vm, const struct event *event, struct stack_walk *walk)
{
	size_t end = walk->count;

	while (end && !is_in_collector(&process_of(vm)->layout, walk->words[end - 1]))
		end--;
	if (end)
		stack_walk_insert(walk, end, vm_marker(vm, "[gc]"));
}

static void describe(struct vm *vm, struct buffer *version, struct buffer *abilities)
{
	const struct v8_offsets *at = &process_of(vm)->layout.at;

	buffer_printf(version, "Node %u (V8 %u.%u)", at->node, at->major, at->minor);
	buffer_add_text(abilities, "functions, inlined ones too, and their scripts; collections");
}

const struct language javascript_language = {
	.name = "javascript",
	.note_without_copies = "without a JIT map, JavaScript's functions need --call-graph dwarf",
	.recognize = v8_is_in,
	.attach = attach,
	.inherit = inherit,
	.free = release,
	.observe = observe,
	.step = step,
	.splice = mark_collection,
	.describe = describe,
};
