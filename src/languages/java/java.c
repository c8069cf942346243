#include "languages/java/java.h"

#include "base/clock.h"
#include "base/log.h"
#include "languages/java/frames.h"
#include "symbols/elf/exports.h"

#define NEVER (~0ULL)
#define FIRST_ATTEMPT_INTERVAL (2 * MILLISECOND)
#define CLEARING_INTERVAL SECOND
#define RELEASE_SIZE 128

static struct hotspot *hotspot_of(struct vm *vm)
{
	return container_of(vm, struct hotspot, vm);
}

static bool java_recognize(const struct elf_file *file)
{
	return elf_file_export(file, "gHotSpotVMStructs", NULL);
}

/* With -XX:-UsePerfData nothing counts unloaded classes, and any collection may have freed some. */
static struct error *try_to_start(struct hotspot *hotspot)
{
	const struct vm *vm = &hotspot->vm;
	struct hotspot_layout *layout = &hotspot->layout;

	TRY(hotspot_layout_read(layout, vm, &hotspot->exports));
	if (!layout->version)
		return NULL;
	hotspot->call_stub_return = vm_value(vm, layout->statics.call_stub_return, u64);
	hotspot->describes_all_code = hotspot_flag(layout, vm, "DebugNonSafepoints");
	hotspot->keeps_frame_pointers = hotspot_flag(layout, vm, "PreserveFramePointer");
	code_cache_init(&hotspot->code, vm, layout);
	java_methods_init(&hotspot->methods, vm, layout,
			  hotspot_counter(layout, vm, "java.cls.unloadedClasses")
				  ?: hotspot->code.collections.address);
	return NULL;
}

/* A VM that is still starting is tried again, at growing intervals. */
static bool is_started(struct hotspot *hotspot, u64 time)
{
	if (hotspot->layout.version || time < hotspot->next_attempt)
		return hotspot->layout.version;

	AUTO(error_free) struct error *error = try_to_start(hotspot);

	if (error)
		log_note("%s%s%s", error->message, error->hint ? "; " : "", error->hint ?: "");
	hotspot->attempt_interval += hotspot->attempt_interval / 2;
	hotspot->next_attempt = error ? NEVER : time + hotspot->attempt_interval;
	return hotspot->layout.version;
}

static void java_free(struct vm *vm)
{
	struct hotspot *hotspot = hotspot_of(vm);

	code_cache_clear(&hotspot->code);
	java_methods_clear(&hotspot->methods);
	collector_deinit(&hotspot->collector);
	free(hotspot);
}

static struct error *java_attach(const struct vm *base, const struct vm_image *image,
				 struct vm **vm)
{
	AUTO_FREE struct hotspot *hotspot =
		NEW(struct hotspot, .vm = *base, .attempt_interval = FIRST_ATTEMPT_INTERVAL);

	if (image->file->header.e_machine != EM_X86_64)
		return error_new("Java's methods have names only on x86-64");
	if (!hotspot_exports_find(&hotspot->exports, image))
		return error_new("the methods of a Java VM that is not HotSpot have no names");
	TRY(try_to_start(hotspot));
	collector_init(&hotspot->collector, image);
	*vm = &TAKE(hotspot)->vm;
	return NULL;
}

/* Copies that have filled their memory are dropped, but seldom enough to bound the time too. */
static void make_room(struct hotspot *hotspot, u64 time)
{
	if (time < hotspot->next_clearing || (hotspot->code.memory < CODE_CACHE_MEMORY &&
					      hotspot->methods.memory < JAVA_METHODS_MEMORY))
		return;
	hotspot->next_clearing = time + CLEARING_INTERVAL;
	code_cache_clear(&hotspot->code);
	java_methods_clear(&hotspot->methods);
}

static void java_observe(struct vm *vm, const struct event *event)
{
	struct hotspot *hotspot = hotspot_of(vm);
	struct unwind_state state;

	if (!is_started(hotspot, event->time))
		return;
	make_room(hotspot, event->time);
	if (!event->sample.user.stack.size)
		return;
	unwind_state_init(&state, machine_named("x86_64", false), &event->sample.user);
	java_frames_prefetch(hotspot, event->time, &state);
}

static enum unwind_step java_step(struct vm *vm, const struct event *event,
				  struct unwind_state *state, struct stack_walk *walk)
{
	return java_frames_step(hotspot_of(vm), event->time, state, walk);
}

static void java_splice(struct vm *vm, const struct event *event, struct stack_walk *walk)
{
	struct hotspot *hotspot = hotspot_of(vm);
	bool is_kernels_chain = walk->count && !walk->stack_pointers[0];

	if (is_kernels_chain && !java_frames_name_chain(hotspot, event->time, walk)) {
		walk->cut = CUT_WITHOUT_FRAME_POINTER;
		if (!event->sample.user.stack.size && !hotspot->has_advised_copies)
			log_note("Java's compiled code has no frame pointers; "
				 "record with --call-graph dwarf for whole stacks");
		hotspot->has_advised_copies = true;
	}
	collector_mark(&hotspot->collector, vm, walk);
}

static void java_describe(struct vm *vm, struct buffer *version, struct buffer *abilities)
{
	const struct hotspot *hotspot = hotspot_of(vm);
	char release[RELEASE_SIZE];

	vm_read_string(vm, vm_value(vm, hotspot->layout.statics.release, u64), release,
		       sizeof(release));
	buffer_printf(version, "HotSpot %s",
		      hotspot->layout.version ? release : "(still starting)");
	buffer_add_text(abilities,
			"interpreted, compiled and inlined methods, with files and lines");
	buffer_add_text(abilities, hotspot->collector.functions.count
					   ? "; collections and safepoints"
					   : "; no collections, as libjvm.so has no symbols");
}

const struct language java_language = {
	.name = "java",
	.recognize = java_recognize,
	.attach = java_attach,
	.free = java_free,
	.observe = java_observe,
	.step = java_step,
	.splice = java_splice,
	.describe = java_describe,
};
