#include "languages/go/scanner.h"

#include "base/clock.h"

#include <sys/uio.h>

#define VARIABLES_MAX (64 * MIB)
#define CANDIDATES_MAX 4096
#define PROCESSORS_MAX 1024
#define BATCH_SIZE (64 * KIB)
#define GAP_MAX \
	(2 * KIB) /* reading over it is cheaper than another range, and it is no whole page */
#define STACK_READ_MAX (64 * KIB)

#define STATUS_MASK 0xfff /* the collector sets a bit above while it scans the stack */

enum {
	G_RUNNABLE = 1,
	G_RUNNING,
	G_IN_SYSCALL,
	G_WAITING,
	G_PREEMPTED = 9,
	G_LEAKED
};

#define P_STOPPED 3

struct go_slice {
	u64 items, count, capacity;
};

/* The start of a p. */
struct go_processor {
	u32 id, status;
};

/* As much of a g as is used. */
struct g_view {
	u64 number, thread, sp, pc, bp, stack_end;
	u32 status, turns;
};

struct known_g {
	u64 address;
	u64 number;
	u8 turns, state;
};

struct go_scanner {
	const struct go_process *process;
	const struct go_layout *layout;
	struct goroutine_slot *slots;
	u32 g_size;
	u64 all_goroutines, all_processors; /* the addresses of those two slices; 0 until found */
	bool sought_processors;
	u64 last_time;
	u32 last_runner;

	VECTOR(struct known_g) known; /* by address */
	VECTOR(struct running_g {
		u32 id;
		u64 thread;
	}) running;
	u8 batch[BATCH_SIZE];
	u8 stack[STACK_READ_MAX];
};

void goroutine_scan_deinit(struct goroutine_scan *scan)
{
	vector_deinit(&scan->changes);
	vector_deinit(&scan->frames);
}

struct go_scanner *go_scanner_new(const struct go_process *process, struct goroutine_slot *slots)
{
	const struct go_layout *layout = &process->program->layout;
	const u32 members[] = {G_SELF,	       layout->sp,     layout->pc,   layout->bp,
			       layout->status, layout->number, layout->turns};
	struct go_scanner *scanner = xcalloc(1, sizeof(*scanner));

	scanner->process = process;
	scanner->layout = layout;
	scanner->slots = slots;
	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		scanner->g_size = MAX(scanner->g_size, members[i] + (u32)sizeof(u64));
	return scanner;
}

void go_scanner_free(struct go_scanner *scanner)
{
	if (!scanner)
		return;
	vector_deinit(&scanner->known);
	vector_deinit(&scanner->running);
	free(scanner);
}

static u64 word_at(const u8 *bytes, u64 offset)
{
	u64 word;

	memcpy(&word, bytes + offset, sizeof(word));
	return word;
}

static u64 remote_word(const struct go_scanner *scanner, u64 address)
{
	return vm_value(&scanner->process->vm, address, u64);
}

/*
 * The address of the first slice among the runtime's variables that FITS. A stripped program has
 * no names for them. The linker sorts them by size, so one that is a variable of its own precedes
 * any copy in a struct.
 */
static u64 find_slice(const struct go_scanner *scanner, u64 clue,
		      bool (*fits)(const struct go_scanner *, const struct go_slice *, u64 clue))
{
	const struct go_table *table = scanner->process->program->table;
	u64 start = table->bss + scanner->process->bias;
	u64 size = MIN(table->end_bss - table->bss, VARIABLES_MAX);
	AUTO_FREE u8 *variables = xmalloc(size + 1);
	u32 tries = 0;

	if (!vm_read(&scanner->process->vm, start, variables, size))
		return 0;
	for (u64 at = 0; at + sizeof(struct go_slice) <= size; at += sizeof(u64)) {
		const struct go_slice *slice = (const void *)(variables + at);

		if (!slice->items || slice->items % sizeof(u64) || !slice->count ||
		    slice->count > slice->capacity || slice->capacity > UINT32_MAX / 16)
			continue;
		if (fits(scanner, slice, clue))
			return start + at;
		if (++tries == CANDIDATES_MAX)
			break;
	}
	return 0;
}

static bool starts_with_goroutine(const struct go_scanner *scanner, const struct go_slice *slice,
				  u64 clue)
{
	u64 g = remote_word(scanner, slice->items);

	return g && remote_word(scanner, g + G_SELF) == g;
}

static bool holds_processor(const struct go_scanner *scanner, const struct go_slice *slice, u64 p)
{
	u32 id = vm_value(&scanner->process->vm, p, struct go_processor).id;

	return slice->count <= PROCESSORS_MAX && id < slice->count &&
	       remote_word(scanner, slice->items + id * sizeof(u64)) == p;
}

static int compare_known(const void *a, const void *b)
{
	return COMPARE(((const struct known_g *)a)->address, ((const struct known_g *)b)->address);
}

/* The runtime only ever appends to its list, and writes an item before it is counted. */
static bool learn_new_goroutines(struct go_scanner *scanner, struct goroutine_scan *scan)
{
	const struct vm *vm = &scanner->process->vm;
	size_t had = scanner->known.count;
	struct go_slice all;

	if (!vm_read(vm, scanner->all_goroutines, &all, sizeof(all)))
		return false;
	scan->is_partial = all.count > GOROUTINES_MAX;
	if (MIN(all.count, GOROUTINES_MAX) <= had)
		return true;

	size_t added = MIN(all.count, GOROUTINES_MAX) - had;
	AUTO_FREE u64 *addresses = xcalloc(added, sizeof(u64));

	vm_read(vm, all.items + had * sizeof(u64), addresses, added * sizeof(u64));
	for (size_t i = 0; i < added && addresses[i] &&
			   remote_word(scanner, addresses[i] + G_SELF) == addresses[i];
	     i++)
		vector_push(&scanner->known, {addresses[i]});
	if (scanner->known.count > had)
		vector_sort(&scanner->known, compare_known);
	return true;
}

static struct g_view view_of(const struct go_layout *layout, const u8 *g)
{
	return (struct g_view){
		.number = word_at(g, layout->number),
		.thread = word_at(g, G_THREAD),
		.sp = word_at(g, layout->sp),
		.pc = word_at(g, layout->pc),
		.bp = word_at(g, layout->bp),
		.stack_end = word_at(g, G_STACK_END),
		.status = word_at(g, layout->status) & STATUS_MASK,
		.turns = g[layout->turns],
	};
}

/* One that helps the collector calls itself waiting, though it keeps its thread. */
static enum goroutine_state state_of(const struct g_view *g)
{
	if (g->thread)
		return GOROUTINE_ON_THREAD;
	if (g->status == G_WAITING || g->status == G_LEAKED)
		return GOROUTINE_PARKED;
	return g->status == G_RUNNABLE || g->status == G_PREEMPTED ? GOROUTINE_RUNNABLE
								   : GOROUTINE_ON_THREAD;
}

/*
 * Appends its frames. False if it has moved meanwhile, which the g that is read after them shows.
 */
static bool read_stack(struct go_scanner *scanner, u64 address, const struct g_view *g,
		       struct goroutine_scan *scan)
{
	u64 start = g->sp - 2 * sizeof(u64); /* on Arm a frame pointer points below its frame */
	size_t size = MIN(g->stack_end - start, STACK_READ_MAX);
	u8 again[G_SIZE_MAX + sizeof(u64)];
	struct iovec local[] = {{scanner->stack, size}, {again, scanner->g_size}};
	struct iovec remote[] = {{(void *)(uintptr_t)start, size},
				 {(void *)(uintptr_t)address, scanner->g_size}};

	if (process_vm_readv(scanner->process->vm.pid, local, 2, remote, 2, 0) !=
	    (ssize_t)(size + scanner->g_size))
		return false;

	struct g_view after = view_of(scanner->layout, again);

	if (after.thread || after.turns != g->turns || after.number != g->number ||
	    after.sp != g->sp)
		return false;
	/*
	 * A first frame is taken for where its thread was, and this one follows a call, if it has
	 * run.
	 */
	vector_push(&scan->frames, g->pc - !!g->bp);
	for (u64 bp = g->bp, depth = 1; depth < GOROUTINE_FRAMES_MAX && bp - start < size &&
					bp - start + 2 * sizeof(u64) <= size;
	     depth++) {
		u64 outer = word_at(scanner->stack, bp - start);

		vector_push(&scan->frames, word_at(scanner->stack, bp - start + sizeof(u64)));
		bp = outer > bp ? outer : 0;
	}
	return true;
}

static void take_transfers(struct goroutine_slot *slot, struct goroutine_change *change)
{
	if (__atomic_load_n(&slot->id, __ATOMIC_ACQUIRE) != change->id)
		return;
	change->first_transfer = slot->first_transfer;
	change->last_transfer = slot->last_transfer;
	change->arrived = slot->arrived;
	__atomic_store_n(&slot->id, 0, __ATOMIC_RELEASE);
}

static void examine(struct go_scanner *scanner, struct known_g *known, const u8 *bytes,
		    struct goroutine_scan *scan)
{
	const struct go_process *process = scanner->process;
	struct g_view g = view_of(scanner->layout, bytes);
	struct goroutine_change change = {
		.id = goroutine_id(process->vm.pid, known->address),
		.state = state_of(&g),
		.turns = g.turns,
		.has_run = g.number != known->number || g.turns != known->turns,
		.first_frame = scan->frames.count,
	};

	if (g.thread && g.status != G_IN_SYSCALL)
		vector_push(&scanner->running, {change.id, g.thread});
	if (!change.has_run && change.state == known->state)
		return;

	struct goroutine_slot *slot = &scanner->slots[GOROUTINE_SLOT(change.id)];

	if (change.state == GOROUTINE_PARKED)
		slot->parked = GOROUTINE_PARKED(change.id, g.turns);
	take_transfers(slot, &change);
	if (change.state != GOROUTINE_ON_THREAD && !read_stack(scanner, known->address, &g, scan))
		change.state = GOROUTINE_ON_THREAD;
	change.time = clock_now();
	change.frame_count = scan->frames.count - change.first_frame;
	change.is_for_network =
		change.frame_count > 1 && go_returns_to(process, &process->program->network_wait,
							scan->frames.items[change.first_frame + 1]);
	*known = (struct known_g){known->address, g.number, g.turns, change.state};
	vector_push(&scan->changes, change);
}

/* Examines as many from FIRST on as one read can fetch. Returns their number, or 0. */
static size_t examine_batch(struct go_scanner *scanner, struct known_g *first,
			    struct goroutine_scan *scan)
{
	struct known_g *end = scanner->known.items + scanner->known.count;
	struct iovec ranges[BATCH_SIZE / G_SIZE_MAX] = {};
	u32 offsets[ARRAY_SIZE(ranges)];
	size_t range_count = 0, count = 0, size = 0;

	for (u64 read_to = 0; first + count < end && count < ARRAY_SIZE(offsets); count++) {
		u64 address = first[count].address;
		bool is_near = range_count && address - read_to <= GAP_MAX;
		size_t growth = (is_near ? address - read_to : 0) + scanner->g_size;

		if (size + growth > BATCH_SIZE)
			break;
		if (!is_near)
			ranges[range_count++] = (struct iovec){(void *)(uintptr_t)address};
		ranges[range_count - 1].iov_len += growth;
		size += growth;
		offsets[count] = size - scanner->g_size;
		read_to = address + scanner->g_size;
	}
	if (process_vm_readv(scanner->process->vm.pid, &(struct iovec){scanner->batch, size}, 1,
			     ranges, range_count, 0) != (ssize_t)size)
		return 0;
	for (size_t i = 0; i < count; i++)
		examine(scanner, &first[i], scanner->batch + offsets[i], scan);
	return count;
}

static u64 processor_count(struct go_scanner *scanner, u64 p)
{
	if (!scanner->sought_processors && p) {
		scanner->sought_processors = true;
		scanner->all_processors = find_slice(scanner, p, holds_processor);
	}
	return vm_value(&scanner->process->vm, scanner->all_processors, struct go_slice).count;
}

/*
 * Whoever stops the world marks its own processor first. Otherwise any running goroutine is as much
 * in the way as another, and the one that stays longest is named.
 */
static struct go_runner find_runner(struct go_scanner *scanner)
{
	u64 any_processor = 0;
	u32 runner = 0, busy = 0;

	scanner->running.count = MIN(scanner->running.count, PROCESSORS_MAX);
	vector_each(g, &scanner->running) {
		u64 p = remote_word(scanner, g->thread + scanner->layout->processor);

		/* The goroutine that cgo keeps for callbacks always has a thread. */
		if (!p)
			continue;
		if (vm_value(&scanner->process->vm, p, struct go_processor).status == P_STOPPED)
			return (struct go_runner){g->id, true};
		any_processor = p;
		busy++;
		if (!runner || g->id == scanner->last_runner)
			runner = g->id;
	}
	scanner->last_runner = runner;
	if (!runner || busy < processor_count(scanner, any_processor) || !scanner->all_processors)
		return (struct go_runner){};
	return (struct go_runner){runner};
}

bool go_scan(struct go_scanner *scanner, struct goroutine_scan *scan)
{
	if (!scanner->all_goroutines)
		scanner->all_goroutines = find_slice(scanner, 0, starts_with_goroutine);
	if (!learn_new_goroutines(scanner, scan))
		return false;
	scan->previous_time = scanner->last_time;
	scan->time = scanner->last_time = clock_now();
	scanner->running.count = 0;
	for (size_t done = 0, count; done < scanner->known.count; done += count)
		if (!(count = examine_batch(scanner, &scanner->known.items[done], scan)))
			return false;
	scan->runner = find_runner(scanner);
	return true;
}
