#include "analysis/lexicon.h"

#include "base/text.h"
#include "event/truncation.h"

void lexicon_init(struct lexicon *lexicon)
{
	*lexicon = (struct lexicon){};
	intern(&lexicon->stacks, "", 0);
}

void lexicon_deinit(struct lexicon *lexicon)
{
	interner_deinit(&lexicon->texts);
	interner_deinit(&lexicon->functions);
	interner_deinit(&lexicon->stacks);
	interner_deinit(&lexicon->threads);
	table_deinit(&lexicon->by_frame);
	vector_deinit(&lexicon->scratch);
	vector_deinit(&lexicon->lines);
}

static bool matches_any(const char *text, const char *const *globs)
{
	while (*globs && !text_matches(text, *globs))
		globs++;
	return *globs;
}

static enum layer layer_of(const struct frame *frame)
{
	static const char *const system_files[] = {
		"libc.so*",   "libc-[0-9]*",   "libpthread[.-]*", "libm.so*",
		"librt[.-]*", "libstdc++.so*", "libc++*.so*",	  "libgcc_s.so*",
		"ld-linux*",  "ld-musl*",      "ld-[0-9]*.so",	  "?vdso*",
		NULL,
	};
	/* What is linked into the program itself is known by its name. */
	static const char *const system_names[] = {
		"__*",	      "_start",	   "pthread_*", "*@plt",     "std::*",	 "core::*",
		"alloc::*",   "<std::*",   "<core::*",	"<alloc::*", "<&std::*", "<&core::*",
		"<&alloc::*", "runtime.*", "sync.*",	NULL,
	};

	if (frame->in_kernel)
		return LAYER_KERNEL;
	if (frame->is_typed)
		return frame->owner == OWNER_PROGRAM ? LAYER_PROGRAM : LAYER_SYSTEM;
	if (frame->owner != OWNER_PROGRAM)
		return LAYER_SYSTEM;
	if (frame->symbol ? matches_any(frame->symbol, system_names) : !frame->object)
		return LAYER_SYSTEM;
	return matches_any(basename(frame->object ?: ""), system_files) ? LAYER_SYSTEM
									: LAYER_PROGRAM;
}

static const char *name_of(struct lexicon *lexicon, const struct frame *frame)
{
	if (frame->symbol)
		return intern_text(&lexicon->texts, frame->symbol);

	const char *file = frame->object ? basename(frame->object) : "unknown";
	AUTO_FREE char *name = file[0] == '['
				       ? xstrdup(file)
				       : xasprintf(frame->function_start ? "[%s+%#llx]" : "[%s]",
						   file, frame->function_start);

	return intern_text(&lexicon->texts, name);
}

/* Where a stack has a language's functions, its native ones are not what the author wrote. */
static u32 add_function(struct lexicon *lexicon, const struct frame *frame, bool has_language)
{
	bool is_demoted = has_language && !frame->is_typed && !frame->in_kernel;
	uintptr_t key = (uintptr_t)frame | is_demoted;
	uintptr_t known = (uintptr_t)table_get(&lexicon->by_frame, key);

	if (likely(known))
		return known - 1;

	struct function function = {
		.name = name_of(lexicon, frame),
		.object = intern_text(&lexicon->texts, frame->object ?: ""),
		.source = intern_text(&lexicon->texts, frame->source ?: frame->file ?: ""),
		.line = frame->source ? frame->line : 0,
		.layer = is_demoted ? LAYER_SYSTEM : layer_of(frame),
		.is_typed = frame->is_typed,
	};
	uintptr_t number = intern(&lexicon->functions, &function, sizeof(function));

	table_put(&lexicon->by_frame, key, (void *)(number + 1));
	return number;
}

/* Boyer and Moore's vote: it ends with the line of the majority, if there is one. */
static void vote_for_line(struct lexicon *lexicon, u32 stack, u32 line)
{
	while (lexicon->lines.count <= stack)
		vector_push(&lexicon->lines, {});

	struct line_vote *vote = &lexicon->lines.items[stack];

	if (!vote->lead)
		vote->line = line;
	vote->lead += vote->line == line ? 1 : -1;
}

u32 lexicon_add_stack(struct lexicon *lexicon, struct stack stack)
{
	bool has_language = false;

	vector_reserve(&lexicon->scratch, stack.count);
	for (size_t i = 0; i < stack.count; i++)
		has_language |= stack.frames[i]->is_typed && stack.frames[i]->file &&
				stack.frames[i]->language;
	for (size_t i = 0; i < stack.count; i++)
		lexicon->scratch.items[i] = add_function(lexicon, stack.frames[i], has_language);

	u32 number = intern(&lexicon->stacks, lexicon->scratch.items, stack.count * sizeof(u32));

	for (size_t i = 0; i < stack.count; i++) {
		if (!lexicon_is_blamable(lexicon, lexicon->scratch.items[i]))
			continue;
		if (stack.frames[i]->line)
			vote_for_line(lexicon, number, stack.frames[i]->line);
		break;
	}
	return number;
}

u32 lexicon_line(const struct lexicon *lexicon, u32 stack, u32 function)
{
	bool is_known = stack < lexicon->lines.count && lexicon_site(lexicon, stack) == function;

	return is_known ? lexicon->lines.items[stack].line : 0;
}

u32 lexicon_add_thread(struct lexicon *lexicon, u32 pid, u32 tid, const char *comm)
{
	struct named_thread thread = {intern_text(&lexicon->texts, comm ?: "[unknown]"), pid, tid};

	return intern(&lexicon->threads, &thread, sizeof(thread));
}

const char *lexicon_add_text(struct lexicon *lexicon, struct bytes text)
{
	u32 number = intern(&lexicon->texts, text.data, text.size);

	return (const char *)interned(&lexicon->texts, number).data;
}

const struct function *lexicon_function(const struct lexicon *lexicon, u32 function)
{
	return (const struct function *)interned(&lexicon->functions, function).data;
}

struct chain lexicon_stack(const struct lexicon *lexicon, u32 stack)
{
	struct bytes bytes = interned(&lexicon->stacks, stack);

	return (struct chain){(const u32 *)bytes.data, bytes.size / sizeof(u32)};
}

const struct named_thread *lexicon_thread(const struct lexicon *lexicon, u32 thread)
{
	return (const struct named_thread *)interned(&lexicon->threads, thread).data;
}

bool lexicon_has_function(const struct lexicon *lexicon, const char *name)
{
	for (u32 function = 0; function < lexicon_function_count(lexicon); function++)
		if (text_is(lexicon_function(lexicon, function)->name, name))
			return true;
	return false;
}

size_t chain_find(struct chain chain, u32 function)
{
	size_t place = 0;

	while (place < chain.count && chain.functions[place] != function)
		place++;
	return place;
}

bool chain_is_truncated(const struct lexicon *lexicon, struct chain chain)
{
	return chain.count &&
	       text_is(lexicon_function(lexicon, chain.functions[chain.count - 1])->name,
		       TRUNCATED_FRAME);
}

/* What every thread has at the root of its stack, and so says nothing of this one. */
static bool starts_threads(const struct function *function)
{
	static const char *const names[] = {
		"clone",
		"clone3",
		"__clone*",
		"start_thread",
		"runtime.goexit",
		"*::thread_start",
		"*::call_once*",
		"*::__rust_begin_short_backtrace",
		NULL,
	};

	return matches_any(function->name, names);
}

size_t chain_site(const struct lexicon *lexicon, struct chain chain)
{
	enum layer highest = LAYER_KERNEL;
	size_t site = 0, first_of_highest = 0;

	chain.count -= chain_is_truncated(lexicon, chain);
	for (size_t place = 0; place < chain.count; place++) {
		enum layer layer = lexicon_function(lexicon, chain.functions[place])->layer;

		if (layer == LAYER_PROGRAM)
			return place;
		if (layer < highest)
			first_of_highest = place;
		if (layer <= highest) {
			highest = layer;
			site = place;
		}
	}
	while (site > first_of_highest &&
	       starts_threads(lexicon_function(lexicon, chain.functions[site])))
		site--;
	return site;
}

bool lexicon_is_blamable(const struct lexicon *lexicon, u32 number)
{
	const struct function *function = lexicon_function(lexicon, number);

	return function->layer == LAYER_PROGRAM && function->name[0] != '[';
}

bool lexicon_can_replace(const struct lexicon *lexicon, u32 caller, u32 site)
{
	return lexicon_is_blamable(lexicon, caller) ||
	       (site != NO_FUNCTION && !lexicon_is_blamable(lexicon, site) &&
		lexicon_function(lexicon, caller)->layer == LAYER_PROGRAM);
}

u32 lexicon_site(const struct lexicon *lexicon, u32 stack)
{
	struct chain chain = lexicon_stack(lexicon, stack);

	for (size_t place = 0; place < chain.count; place++)
		if (lexicon_is_blamable(lexicon, chain.functions[place]))
			return chain.functions[place];
	for (size_t place = 0; place < chain.count; place++) {
		const struct function *function = lexicon_function(lexicon, chain.functions[place]);

		if (function->is_typed && function->name[0] != '[')
			return chain.functions[place];
	}
	return chain.count ? chain.functions[chain_site(lexicon, chain)] : NO_FUNCTION;
}

u32 lexicon_exit(const struct lexicon *lexicon, u32 stack)
{
	struct chain chain = lexicon_stack(lexicon, stack);
	size_t site = chain_site(lexicon, chain);

	return site ? chain.functions[site - 1] : NO_FUNCTION;
}

u32 lexicon_callee(const struct lexicon *lexicon, u32 stack, u32 function)
{
	struct chain chain = lexicon_stack(lexicon, stack);
	size_t place = chain_find(chain, function);

	return place && place < chain.count ? chain.functions[place - 1] : NO_FUNCTION;
}
