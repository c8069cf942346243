#include "capture/inventory.h"

#include "base/intern.h"
#include "base/log.h"
#include "symbols/elf/file.h"
#include "symbols/kallsyms.h"

#include <sys/mman.h>
#include <sys/stat.h>

static void add(inventory *events, const struct event *event)
{
	vector_push(events, event_copy(event, xmalloc(event_copy_size(event))));
}

void inventory_deinit(inventory *events)
{
	vector_each(event, events)
		free(*event);
	vector_deinit(events);
}

static void add_image(inventory *events, const struct kernel_image *image, u64 file_offset)
{
	add(events, &(struct event){
			    EVENT_MMAP,
			    .pid = NO_TASK,
			    .mapping = {image->start, image->size, file_offset, image->name,
					image->build_id, .protection = PROT_READ | PROT_EXEC},
		    });
}

void inventory_add_kernel(inventory *events, struct recording *recording)
{
	SCOPED(vector_deinit) kernel_images modules = {};
	struct kernel_image kernel = {};
	AUTO(error_free) struct error *hidden = kallsyms_kernel(&kernel);

	if (kernel.build_id.size)
		vector_push(&recording->files, {xstrdup(KERNEL_OBJECT), kernel.build_id, true});
	if (hidden) {
		log_warning("kernel functions will have no names: %s", hidden->message);
		return;
	}
	add_image(events, &kernel, kernel.start);
	kallsyms_modules(&modules);
	vector_each(module, &modules)
		add_image(events, module, 0);
}

struct survey {
	inventory *events;
	u32 pid;
	struct interner files; /* by device and inode: most processes map the same few */
	VECTOR(struct build_id) build_ids;
};

/* The file that is mapped may have been replaced, or be in another mount namespace. */
static struct build_id read_build_id(u32 tid, const struct mapping *mapping)
{
	AUTO_FREE char *exact = xasprintf("/proc/%u/map_files/%llx-%llx", tid, mapping->start,
					  mapping->start + mapping->size);
	AUTO_FREE char *by_name = xasprintf("/proc/%u/root%s", tid, mapping->path);
	AUTO(elf_file_free) struct elf_file *file = NULL;
	struct stat status;

	error_free(elf_file_open(exact, &file));
	if (!file && !stat(by_name, &status) && status.st_ino == mapping->inode)
		error_free(elf_file_open(by_name, &file));
	return file ? file->build_id : (struct build_id){};
}

static void add_mapping(void *context, u32 tid, struct mapping *mapping)
{
	struct survey *survey = context;
	u64 identity[] = {mapping->major, mapping->minor, mapping->inode};

	if (mapping->inode) {
		u32 number = intern(&survey->files, identity, sizeof(identity));

		if (number == survey->build_ids.count)
			vector_push(&survey->build_ids, read_build_id(tid, mapping));
		mapping->build_id = survey->build_ids.items[number];
	}
	add(survey->events, &(struct event){EVENT_MMAP, .pid = survey->pid, .tid = survey->pid,
					    .mapping = *mapping});
}

/* A process gets no fork: it would seem to inherit whatever its parent has mapped by now. */
static void add_process(struct survey *survey, u32 pid)
{
	SCOPED(vector_deinit) id_vector threads = {};
	struct task_status status;

	survey->pid = pid;
	procfs_threads(pid, &threads);
	vector_each(tid, &threads) {
		if (!procfs_status(*tid, &status))
			continue;
		if (*tid != pid)
			add(survey->events, &(struct event){EVENT_FORK, .pid = pid, .tid = *tid,
							    .parent = {pid, pid}});
		add(survey->events,
		    &(struct event){EVENT_COMM, .pid = pid, .tid = *tid, .comm = {status.comm}});
	}

	/* A main thread that has exited shows no mappings. */
	vector_each(tid, &threads)
		if (procfs_mappings(*tid, add_mapping, survey))
			break;
}

void inventory_add_processes(inventory *events, const id_vector *pids)
{
	SCOPED(table_deinit) struct table seen = {};
	struct survey survey = {events};

	vector_each(pid, pids)
		if (!table_put(&seen, *pid, pid))
			add_process(&survey, *pid);
	interner_deinit(&survey.files);
	vector_deinit(&survey.build_ids);
}
