#include "symbols/namer.h"

#include "base/log.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/elf/frame_index.h"
#include "symbols/go_names.h"
#include "symbols/go_owner.h"
#include "symbols/jit_map.h"
#include "symbols/object_names.h"

#define WARNINGS_MAX 8

void namer_deinit(struct namer *namer)
{
	table_each(entry, &namer->jit_maps) {
		jit_map_deinit(entry->value);
		free(entry->value);
	}
	table_deinit(&namer->jit_maps);
	interner_deinit(&namer->texts);
	kernel_names_deinit(&namer->kernel);
}

static void warn(struct namer *namer, const char *object, const struct error *error)
{
	if (++namer->warnings <= WARNINGS_MAX || log_level() == LOG_VERBOSE)
		log_warning("no names for %s: %s%s%s", object, error->message,
			    error->hint ? "; " : "", error->hint ?: "");
	else if (namer->warnings == WARNINGS_MAX + 1)
		log_warning("more files have no names; -v lists them all");
}

static struct object_names *names_of(struct namer *namer, struct object *object)
{
	if (object->names)
		return object->names;

	bool with_dwarf = namer->options.inlined_frames || namer->options.source_lines;
	AUTO(error_free)
	struct error *error = object_names_load(object, namer->objects, &namer->kernel, with_dwarf);

	if (error)
		warn(namer, object->names->object, error);
	return object->names;
}

static const char *readable(struct namer *namer, struct object_names *names, const char *name)
{
	const char *known = table_get(&names->demangled, (uintptr_t)name);

	if (!known) {
		AUTO_FREE char *demangled = demangle(name, false);

		known = intern_text(&namer->texts, demangled ?: name);
		table_put(&names->demangled, (uintptr_t)name, (void *)known);
	}
	return known;
}

/* ADDRESS is the frame's, in the terms of the table. */
static bool name_function(struct namer *namer, struct object_names *names,
			  const struct symbol_table *table, u64 address, bool is_return,
			  struct frame *frame)
{
	const struct symbol *symbol = symbol_table_at(table, address - is_return);

	/* A signal handler returns to the very start of a function that never called it. */
	if (!symbol && is_return)
		symbol = symbol_table_at(table, address);
	if (symbol) {
		frame->symbol = readable(namer, names, symbol->name);
		frame->offset = address - symbol->address;
	}
	return symbol;
}

static bool name_generated_code(struct namer *namer, const struct location *location, u32 pid,
				struct frame *frame)
{
	struct jit_map *map = table_get(&namer->jit_maps, pid);
	u64 address = location->address - location->is_return;

	if (!recording_is_local(namer->objects->recording))
		return false;
	if (!map) {
		map = NEW(struct jit_map, .pid = pid);
		table_put(&namer->jit_maps, map->pid, map);
	}
	/* The map grows while its process runs. */
	if (!ranges_at(&map->code, address))
		jit_map_update(map, namer->objects, &namer->texts);

	const struct range *function = ranges_at(&map->code, address);

	if (function) {
		AUTO_FREE char *path = xasprintf(JIT_MAP_PATH, map->pid);

		frame->symbol = function->name;
		frame->offset = location->address - function->value;
		frame->object = intern_text(&namer->texts, path);
	}
	return function;
}

static void set_source(struct namer *namer, const struct source_place *place, struct frame *frame)
{
	if (!place->file)
		return;

	/* With a relative folder, as in distributions' builds, libdw has joined the two already. */
	bool is_whole = *place->file == '/' || !place->folder || *place->folder != '/';
	AUTO_FREE char *joined = is_whole ? NULL : xasprintf("%s/%s", place->folder, place->file);

	frame->source = intern_text(&namer->texts, joined ?: place->file);
	frame->line = place->line;
}

/* Spreads the real function's frame, which is the first, over the places that DWARF gives. */
static size_t add_source(struct namer *namer, struct object_names *names, u64 address,
			 struct frame *frames)
{
	struct source_place places[INLINE_DEPTH_MAX];
	size_t count = source_at(&names->source, address, namer->options.source_lines, places);
	const struct frame real = frames[0];

	if (!namer->options.inlined_frames)
		count = 1;
	for (size_t i = 0; i < count; i++) {
		frames[i] = real;
		frames[i].is_inlined = i + 1 < count;
		if (frames[i].is_inlined)
			frames[i].symbol = places[i].function
						   ? readable(namer, names, places[i].function)
						   : NULL;
		set_source(namer, &places[i], &frames[i]);
	}
	return count;
}

static const char *keep_text(struct namer *namer, const char *text)
{
	return text ? intern_text(&namer->texts, text) : NULL;
}

static size_t name_in_go(struct namer *namer, const struct go_names *names, bool is_return,
			 struct frame *frames)
{
	size_t count = namer->options.no_inlined_go_frames ? 1 : names->count;
	const struct go_place *place = names->places + names->count - count;
	const struct frame real = frames[0];

	for (struct frame *frame = frames; frame < frames + count; frame++, place++) {
		*frame = real;
		frame->symbol = keep_text(namer, place->function);
		frame->offset = names->offset + is_return;
		frame->language = keep_text(namer, "go");
		frame->file = keep_text(namer, place->file);
		frame->source = namer->options.source_lines ? frame->file : NULL;
		frame->line = place->line;
		frame->owner = go_owner(place->function, place->file);
		frame->is_inlined = frame + 1 < frames + count;
	}
	return count;
}

static size_t name_in_file(struct namer *namer, struct object_names *names,
			   const struct location *location, struct frame *frames)
{
	u64 offset = location->address + location->to_offset, address;
	struct go_names go;

	if (!elf_file_address_of(names->file, offset - location->is_return, &address))
		return 1;
	if (go_names_in_table(names->go, address, &go))
		return name_in_go(namer, &go, location->is_return, frames);
	if (name_function(namer, names, &names->stubs, address + location->is_return,
			  location->is_return, frames)) {
		AUTO_FREE char *name = xasprintf("%s@plt", frames->symbol);

		frames->symbol = intern_text(&namer->texts, name);
		return 1;
	}
	if (!name_function(namer, names, names->functions, address + location->is_return,
			   location->is_return, frames))
		frames->function_start = frame_index_start(names->file, address);
	return add_source(namer, names, address, frames);
}

static void name_in_kernel(struct namer *namer, struct object_names *names,
			   const struct location *location, struct frame *frame)
{
	u64 address = location->address + names->kernel_shift;
	const struct symbol *symbol = symbol_table_at(names->functions, address);
	AUTO_FREE char *module =
		symbol && symbol->version ? xasprintf("[%s]", symbol->version) : NULL;

	/* Amid a module's addresses may lie BPF programs, which have come and gone since. */
	if (!module || text_is(module, names->object))
		name_function(namer, names, names->functions, address, location->is_return, frame);
}

static struct frame name_typed_frame(struct namer *namer, u64 word)
{
	const struct typed_frame *typed =
		typed_frame_find(namer->objects->recording->typed_frames, word);

	if (!typed)
		return (struct frame){.is_typed = true, .owner = OWNER_RUNTIME};

	const char *file = keep_text(namer, typed->file);

	return (struct frame){
		.symbol = keep_text(namer, typed->symbol),
		.object = file,
		.source = namer->options.source_lines ? file : NULL,
		.language = keep_text(namer, typed->language),
		.file = file,
		.line = typed->line,
		.owner = typed->owner,
		.is_typed = true,
		.is_inlined = typed->is_inlined,
	};
}

size_t namer_frames(struct namer *namer, const struct location *location,
		    struct frame frames[static INLINE_DEPTH_MAX])
{
	frames[0] = (struct frame){.address = location->address, .in_kernel = location->in_kernel};
	if (word_is_typed(location->address) && !location->object)
		frames[0] = name_typed_frame(namer, location->address);
	if (!location->object)
		return 1;

	u64 offset = location->address + location->to_offset - location->is_return;
	struct go_names go;

	if (go_names_in_recording(namer->objects->recording, location->object, offset, &go)) {
		frames->object = intern_text(&namer->texts, location->object->path);
		return name_in_go(namer, &go, location->is_return, frames);
	}

	struct object_names *names = names_of(namer, location->object);

	frames->object = intern_text(&namer->texts, names->object);
	if (names->file)
		return name_in_file(namer, names, location, frames);
	if (names->functions)
		name_in_kernel(namer, names, location, frames);
	else if (location->object->kind == OBJECT_ANONYMOUS &&
		 !name_generated_code(namer, location, location->jit_pid, frames))
		name_generated_code(namer, location, location->jit_ancestor, frames);
	return 1;
}
