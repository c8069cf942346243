#include "languages/go/go.h"

#include "base/text.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

#define GO_OLDEST 19

static struct go_process *process_of(struct vm *vm)
{
	return container_of(vm, struct go_process, vm);
}

void go_registry_deinit(struct go_registry *registry)
{
	table_deinit(&registry->programs);
	table_deinit(&registry->holders);
}

static void go_program_free(struct go_program *program)
{
	elf_file_free(program->file);
	free(program);
}
DEFINE_AUTO(struct go_program *, go_program_free)

/* The linker decides the offset, which shows in the one instruction or two that store a g there. */
static s32 find_g_in_tls(const struct go_program *program)
{
	static const char fixed[] = "\x64\x48\x89\x3c\x25"; /* mov %rdi, %fs:OFFSET */
	static const char movable[] = "\x48\xc7\xc0";	    /* mov $OFFSET, %rax */
	struct go_function function;
	char code[16] = {};
	s32 offset = 0;

	if (program->file->header.e_machine != EM_X86_64 ||
	    !go_function_named(program->table, "setg_gcc", &function) ||
	    !elf_file_read(program->file, function.entry, code, sizeof(code) - 1))
		return 0;

	const char *operand = text_after(code, fixed) ?: text_after(code, movable);

	if (operand)
		memcpy(&offset, operand, sizeof(offset));
	return offset;
}

static struct error *program_read(struct go_program *program, const struct elf_file *file)
{
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", file->fd);

	TRY(elf_file_open(link, &program->file));
	program->table = elf_file_go_table(program->file);
	if (!program->table || program->table->minor < GO_OLDEST ||
	    program->table->minor > GO_NEWEST)
		return error_new("weir knows 64-bit programs of Go 1.%d to 1.%d", GO_OLDEST,
				 GO_NEWEST);
	if (!go_function_named(program->table, "runtime.mcall", &program->scheduler_entry))
		return error_new("its table of functions is damaged");
	if (!go_function_named(program->table, "runtime.netpollblock", &program->network_wait))
		program->network_wait = (struct go_function){};
	program->g_in_tls = find_g_in_tls(program);
	return go_layout_read(program->file, program->table, &program->layout);
}

static u64 identity_of(const struct elf_file *file)
{
	struct stat status = {};

	fstat(file->fd, &status);

	u64 parts[] = {status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};

	return hash_bytes(parts, sizeof(parts));
}

static struct error *program_share(struct go_registry *registry, const struct elf_file *file,
				   struct go_program **shared)
{
	u64 identity = identity_of(file);

	*shared = registry ? table_get(&registry->programs, identity) : NULL;
	if (!*shared) {
		AUTO(go_program_free)
		struct go_program *program = NEW(struct go_program, .identity = identity);

		TRY(error_prefix(program_read(program, file), "cannot follow the goroutines of %s",
				 file->path));
		*shared = TAKE(program);
	}
	if (registry)
		table_put(&registry->programs, identity, *shared);
	(*shared)->users++;
	return NULL;
}

static void leave_slot(struct go_registry *registry, struct go_process *process)
{
	if (registry->lost)
		registry->lost(registry, process);
	*TAKE(process->slot) = (struct go_process_slot){};
	table_remove(&registry->holders, process->vm.pid % GO_PROCESS_SLOTS);
}

/* A process is freed long after its end, so another may need its slot before that. */
static void take_slot(struct go_registry *registry, struct go_process *process)
{
	u32 pid = process->vm.pid;
	struct go_process_slot *slot = &registry->slots[pid % GO_PROCESS_SLOTS];
	struct go_process *former = table_get(&registry->holders, pid % GO_PROCESS_SLOTS);

	if (former && slot->pid != pid && (!kill(slot->pid, 0) || errno != ESRCH))
		return;
	if (former)
		leave_slot(registry, former);
	slot->g_in_tls = process->program->g_in_tls;
	slot->current_g = process->program->layout.current_g;
	__atomic_store_n(&slot->pid, pid, __ATOMIC_RELEASE);
	process->slot = slot;
	table_put(&registry->holders, pid % GO_PROCESS_SLOTS, process);
	if (registry->found)
		registry->found(registry, process);
}

static struct error *go_attach(const struct vm *base, const struct vm_image *image, struct vm **vm)
{
	struct go_program *program;

	TRY(program_share(base->go_registry, image->file, &program));

	struct go_process *process = NEW(struct go_process, *base, program, image->bias);

	if (base->go_registry)
		take_slot(base->go_registry, process);
	*vm = &process->vm;
	return NULL;
}

/* The child has one thread and no scheduler, and is about to call exec. */
static struct vm *go_inherit(struct vm *parent, u32 pid)
{
	struct go_process *child = xmemdup(process_of(parent), sizeof(*child));

	child->vm.pid = pid;
	child->slot = NULL;
	child->program->users++;
	return &child->vm;
}

static void go_free(struct vm *vm)
{
	struct go_process *process = process_of(vm);
	struct go_program *program = process->program;

	if (process->slot)
		leave_slot(vm->go_registry, process);
	if (!--program->users) {
		if (vm->go_registry)
			table_remove(&vm->go_registry->programs, program->identity);
		go_program_free(program);
	}
	free(process);
}

/* A function that has no frame, or none yet, hides its caller from the chain. */
static void insert_caller(const struct go_process *process, u64 caller, struct stack_walk *walk)
{
	const struct go_table *table = process->program->table;
	u64 address = walk->words[0] - process->bias;
	struct go_function function;

	if (!caller || walk->count == WALK_FRAMES_MAX ||
	    (walk->count > 1 && walk->words[1] == caller) ||
	    !go_function_at(table, address, &function) || function.is_outermost ||
	    function.switches_stack || go_frame_size(table, &function, address))
		return;
	memmove(&walk->words[2], &walk->words[1], (walk->count - 1) * sizeof(u64));
	walk->words[1] = caller;
	walk->stack_pointers[walk->count++] = 0;
}

/* Beyond the scheduler's first frame the chain leads into a goroutine that it has left. */
static void end_at_scheduler(const struct go_process *process, struct stack_walk *walk)
{
	for (size_t i = 1; i < walk->count; i++)
		if (go_returns_to(process, &process->program->scheduler_entry, walk->words[i])) {
			walk->count = i + 1;
			walk->cut = CUT_NOWHERE;
		}
}

static void go_splice(struct vm *vm, const struct event *event, struct stack_walk *walk)
{
	if (!walk->count || walk->stack_pointers[0])
		return;
	insert_caller(process_of(vm), event->sample.user.go_caller, walk);
	end_at_scheduler(process_of(vm), walk);
}

static void go_describe(struct vm *vm, struct buffer *version, struct buffer *abilities)
{
	buffer_printf(version, "Go %s", text_after(process_of(vm)->program->table->version, "go"));
	buffer_add_text(abilities, "functions, lines and inlined calls; where goroutines wait, and "
				   "who readies them; the collector");
}

const struct language go_language = {
	.name = "go",
	.attaches_early = true,
	.recognize = file_is_go,
	.attach = go_attach,
	.inherit = go_inherit,
	.free = go_free,
	.splice = go_splice,
	.describe = go_describe,
};
