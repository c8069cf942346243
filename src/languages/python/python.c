#include "languages/python/python.h"

#include "base/text.h"
#include "languages/python/attribute.h"
#include "languages/python/decode.h"
#include "languages/python/versions.h"
#include "languages/python/walker.h"
#include "symbols/elf/exports.h"

#include <signal.h>

#define NOT_SHOWN 1 /* in place of a typed frame's word */

struct python {
	struct vm vm;
	u32 version;
	u64 evaluator, evaluator_size; /* the C function that runs Python's */
};

/* Python's frames of one sample, on their way into its stack. */
struct splicing {
	const struct python *python;
	const struct python_stack *stack;
	size_t done;
	struct stack_walk *out;
};

static struct python *python_of(struct vm *vm)
{
	return container_of(vm, struct python, vm);
}

static bool recognize(const struct elf_file *file)
{
	return elf_file_export(file, PYTHON_EVALUATOR, NULL);
}

static struct error *attach(const struct vm *base, const struct vm_image *image, struct vm **vm)
{
	/* The runtime may be a library, but it is the executable that the kernel has at hand. */
	AUTO_FREE char *executable = xasprintf("/proc/%u/exe", image->pid);
	GElf_Sym evaluator = {};
	u32 version;

	TRY(python_identify(image->file, &version));
	if (base->python_walker)
		python_walker_add(base->python_walker, executable, python_minor(version));
	elf_file_export(image->file, PYTHON_EVALUATOR, &evaluator);

	struct python *python = NEW(struct python, *base, version, image->bias + evaluator.st_value,
				    evaluator.st_size);

	*vm = &python->vm;
	return NULL;
}

static struct vm *inherit(struct vm *parent, u32 pid)
{
	struct python *child = xmemdup(python_of(parent), sizeof(*child));

	child->vm.pid = pid;
	return &child->vm;
}

static void release(struct vm *vm)
{
	free(python_of(vm));
}

/* NULL if the sample has none, or the walk took the process for another version. */
static const struct python_stack *stack_of(const struct python *python, const struct event *event)
{
	const struct python_stack *stack = (const void *)event->sample.user.python.data;

	return stack && stack->minor == python_minor(python->version) ? stack : NULL;
}

static enum code_owner owner_of(const struct python_code *code)
{
	const char *file = code->file ?: "";

	if (strstr(file, "/site-packages/") || strstr(file, "/dist-packages/"))
		return OWNER_PACKAGE;
	if (text_after(file, "<frozen ") || text_matches(file, "*/lib*/python3.[0-9]*/*"))
		return OWNER_RUNTIME;
	/* The script that starts an installed server, and code that a library has generated. */
	if ((text_is(code->name, "<module>") && strstr(file, "/bin/")) ||
	    (*file == '<' && !text_is(file, "<string>") && !text_is(file, "<stdin>")))
		return OWNER_PACKAGE;
	return OWNER_PROGRAM;
}

static u64 make_word(const struct python *python, const struct python_code *code, s32 position)
{
	/* From 3.13 the interpreter puts a frame of its own under a constructor's. */
	if (code->file && text_is(code->file, "__init__") && text_is(code->name, "__init__"))
		return NOT_SHOWN;

	u32 line = python_decode_line((struct bytes){code->lines, code->lines_size},
				      python_minor(python->version), code->first_line, position);

	return vm_frame(&python->vm, (struct typed_frame){code->name, .file = code->file,
							  .line = line, .owner = owner_of(code)});
}

static u64 word_of(const struct python *python, const struct python_frame *frame)
{
	struct python_walker *walker = python->vm.python_walker;
	struct python_code *code = python_walker_code(walker, frame->code);

	if (!code || !*code->name)
		return vm_frame(&python->vm, (struct typed_frame){.owner = OWNER_RUNTIME});

	u64 word = (uintptr_t)table_get(&code->words, (u32)frame->position);

	if (!word) {
		word = make_word(python, code, frame->position);
		python_walker_keep_word(walker, code, frame->position, word);
	}
	return word;
}

static void add_marker(const struct splicing *splicing)
{
	u16 flags = splicing->stack->flags;
	const char *name = flags & PYTHON_WAITS_FOR_GIL ? "[waiting for the GIL]"
			   : flags & PYTHON_COLLECTS	? "[gc]"
							: NULL;

	if (name)
		stack_walk_add(splicing->out, vm_marker(&splicing->python->vm, name), 0);
}

/* Adds the frames up to END. */
static void add_frames(struct splicing *splicing, size_t end)
{
	if (!splicing->done)
		add_marker(splicing);
	while (splicing->done < end) {
		u64 word = word_of(splicing->python, &splicing->stack->frames[splicing->done++]);

		if (word != NOT_SHOWN)
			stack_walk_add(splicing->out, word, 0);
	}
}

/* Where the frames of the next call of the evaluator end. */
static size_t group_end(const struct splicing *splicing)
{
	size_t last = splicing->done;

	while (last + 1 < splicing->stack->count && !splicing->stack->frames[last].anchor)
		last++;
	return last + 1;
}

static bool is_in_evaluator(const struct python *python, u64 address)
{
	return address - python->evaluator < python->evaluator_size;
}

/*
 * An anchor's address tells for certain, even in the parts of the evaluator that the compiler has
 * moved away from its symbol. A chain of frame pointers has no addresses of frames.
 */
static bool runs_group(const struct python *python, const struct stack_walk *native, size_t at,
		       u32 anchor)
{
	u64 bottom = native->stack_pointers[0];

	if (!anchor || !bottom || at + 1 == native->count)
		return is_in_evaluator(python, native->words[at]);
	return (u32)(anchor - bottom) < native->stack_pointers[at + 1] - bottom;
}

/* One past the last native frame that may be the evaluator's. It takes all that are left. */
static size_t evaluators_end(const struct python *python, const struct stack_walk *native)
{
	size_t end = native->count;

	while (end && !native->stack_pointers[0] &&
	       !is_in_evaluator(python, native->words[end - 1]))
		end--;
	return end ?: native->count;
}

/* Each call of the evaluator gives way to the frames that it runs. */
static void splice_frames(struct splicing *splicing, const struct stack_walk *native)
{
	const struct python_stack *stack = splicing->stack;
	size_t end = evaluators_end(splicing->python, native), at = 0;

	for (; at < end && splicing->done < stack->count; at++) {
		size_t group = group_end(splicing);

		if (runs_group(splicing->python, native, at, stack->frames[group - 1].anchor))
			add_frames(splicing, group);
		else
			stack_walk_add(splicing->out, native->words[at], 0);
	}
	add_frames(splicing, stack->count);
	if (stack->flags & PYTHON_IS_CUT)
		splicing->out->cut = CUT_AT_WALK_LIMIT;
	else
		while (at < native->count)
			stack_walk_add(splicing->out, native->words[at++], 0);
}

static void splice_stack(struct vm *vm, const struct event *event, struct stack_walk *walk)
{
	struct splicing splicing = {python_of(vm), stack_of(python_of(vm), event), .out = walk};
	struct stack_walk native;

	if (!splicing.stack)
		return;
	native.count = walk->count;
	native.stack_pointers[0] = 0;
	memcpy(native.words, walk->words, walk->count * sizeof(u64));
	memcpy(native.stack_pointers, walk->stack_pointers, walk->count * sizeof(u64));
	walk->count = 0;
	splice_frames(&splicing, &native);
}

/* A thread of the module `threading` starts in a method of its Thread object. */
static bool name_thread(struct vm *vm, const struct event *event, struct buffer *name)
{
	const struct python_stack *stack = stack_of(python_of(vm), event);

	if (!stack || !stack->count)
		return false;

	const struct python_code *first =
		python_walker_code(vm->python_walker, stack->frames[stack->count - 1].code);

	if (!first || !stack->first_argument || !text_ends_with(first->name, "_bootstrap") ||
	    !text_ends_with(first->file ?: "", "/threading.py"))
		return true;
	python_read_attribute(vm, python_layout(stack->minor), stack->first_argument, "_name",
			      name);
	/* Once the thread has ended, the next one's object may be at that address. */
	if (tgkill(event->pid, event->tid, 0))
		name->size = 0;
	return true;
}

static void describe(struct vm *vm, struct buffer *version, struct buffer *abilities)
{
	u32 number = python_of(vm)->version;

	buffer_printf(version, "CPython 3.%u", python_minor(number));
	if (python_minor(number) > 10)
		buffer_printf(version, ".%u", number >> 8 & 0xff);
	buffer_add_text(abilities,
			"functions, files and lines; threads; waits for the GIL; collections");
}

const struct language python_language = {
	.name = "python",
	.attaches_early = true,
	.recognize = recognize,
	.attach = attach,
	.inherit = inherit,
	.free = release,
	.splice = splice_stack,
	.name_thread = name_thread,
	.describe = describe,
};
