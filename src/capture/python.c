#include "capture/python.h"

#include "abi/registers.h"
#include "base/file.h"
#include "languages/python/walker.h"

#define SYSTEM_PYTHON "/usr/bin/python3"

#if defined(__x86_64__)
#define CAN_WALK true
#else
#define CAN_WALK false
#endif

/* With CO-RE, libbpf would read the kernel's types once more, in every run that takes stacks. */
static struct error *find_offsets(struct kernel *kernel, struct python_config *config)
{
	const struct {
		const char *structure, *member;
		u32 *offset;
	} wanted[] = {
		{"task_struct", "mm", &config->task_mm},
		{"task_struct", TASK_THREAD_POINTER, &config->task_thread_pointer},
		{"mm_struct", "exe_file", &config->mm_executable},
		{"mm_struct", "start_stack", &config->mm_start_stack},
		{"file", "f_inode", &config->file_inode},
		{"inode", "i_ino", &config->inode_number},
		{"inode", "i_size", &config->inode_size},
		{"pt_regs", "orig_ax", &config->registers_call},
		{"pt_regs", "di", &config->registers_first},
		{"pt_regs", "si", &config->registers_second},
	};

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		TRY(kernel_offset(kernel, wanted[i].structure, wanted[i].member, wanted[i].offset));
	return NULL;
}

struct error *tracer_add_python(struct tracer *tracer)
{
	struct python_config config;
	const struct builtin *builtin;

	if (!CAN_WALK || tracer->python_walker ||
	    !kernel_has(tracer->plan->kernel, FEATURE_USER_READS))
		return NULL;
	TRY(find_offsets(tracer->plan->kernel, &config));
	TRY(tracer_add_builtin(tracer, "python", &config, sizeof(config), &builtin));
	TRY(python_walker_new(builtin_map(builtin, "executables"), builtin_map(builtin, "pieces"),
			      builtin_map(builtin, ".bss"), &tracer->python_walker));
	tracer->runtime->callee = builtin;

	AUTO_FREE char *usual = file_find_program("python3");

	python_walker_expect(tracer->python_walker, SYSTEM_PYTHON);
	python_walker_expect(tracer->python_walker, usual);
	python_walker_expect(tracer->python_walker, tracer->plan->program);
	return NULL;
}
