#include "languages/java/collector.h"

#include "base/text.h"

enum role {
	COLLECTS = 1 << 0,
	WORKS = 1 << 1, /* a collector's thread, which collects unless it idles */
	IDLES = 1 << 2,
	ALLOCATES =
		1 << 3, /* waits for a collection if it contends, as that holds the heap's lock */
	CONTENDS = 1 << 4,
};

struct collector_function {
	u64 start, size;
	enum role role;
};

/* The starts of mangled names. */
static const struct {
	const char *prefix;
	enum role role;
} roles[] = {
	{"_ZN20SafepointSynchronize5blockE", COLLECTS},
	{"_ZN8VMThread7executeE", COLLECTS},
	{"_ZN8VMThread13inner_executeE", COLLECTS},
	{"_ZN8GCLocker17stall_until_clearE", COLLECTS},
	{"_ZN14XPageAllocator16alloc_page_stallE", COLLECTS},
	{"_ZN14ZPageAllocator16alloc_page_stallE", COLLECTS},
	{"_ZN20ShenandoahController20handle_alloc_failureE", COLLECTS},
	{"_ZN23ShenandoahControlThread20handle_alloc_failureE", COLLECTS},
	{"JVM_GC", COLLECTS},
	{"_ZN10GangWorker4loopE", WORKS},
	{"_ZN12WorkerThread3runE", WORKS},
	{"_ZN14PosixSemaphore4waitE", IDLES},
	{"_ZNK12MemAllocator8allocateE", ALLOCATES},
	{"_ZN5Mutex4lockE", CONTENDS},
	{"_ZN5Mutex14lock_contendedE", CONTENDS},
};

void collector_init(struct collector *collector, const struct vm_image *image)
{
	*collector = (struct collector){.start = ~0ULL};
	image->file->stays_offline = true;
	vector_each(symbol, &elf_file_functions(image->file)->all)
		for (size_t i = 0; i < ARRAY_SIZE(roles); i++) {
			u64 start = symbol->address + image->bias;

			if (!text_after(symbol->name, roles[i].prefix))
				continue;
			vector_push(
				&collector->functions,
				(struct collector_function){start, symbol->size, roles[i].role});
			collector->start = MIN(collector->start, start);
			collector->end = MAX(collector->end, start + symbol->size);
		}
}

void collector_deinit(struct collector *collector)
{
	vector_deinit(&collector->functions);
}

static enum role role_at(const struct collector *collector, u64 address)
{
	if (address >= collector->start && address < collector->end)
		vector_each(function, &collector->functions)
			if (address - function->start < function->size)
				return function->role;
	return 0;
}

void collector_mark(const struct collector *collector, const struct vm *vm, struct stack_walk *walk)
{
	u32 within = 0;

	for (size_t i = 0; i < walk->count; i++) {
		enum role role = role_at(collector, walk->words[i] - (i > 0));

		if (role == COLLECTS || (role == WORKS && !(within & IDLES)) ||
		    (role == ALLOCATES && within & CONTENDS)) {
			stack_walk_insert(walk, i + 1, vm_marker(vm, "[gc]"));
			return;
		}
		within |= role;
	}
}
