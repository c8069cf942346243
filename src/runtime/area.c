#include "runtime/area.h"

#include "base/units.h"
#include "kernel/privilege.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#define CACHE_LINE 64

struct error *area_init(struct area *area, const char *name, size_t size, u32 copies)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);

	size = ROUND_UP(size, CACHE_LINE);

	AUTO_CLOSE int fd =
		bpf_map_create(BPF_MAP_TYPE_ARRAY, name, sizeof(u32), size, copies, &options);
	void *memory =
		fd < 0 ? MAP_FAILED
		       : mmap(NULL, size * copies, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return privilege_explain(error_errno(errno, "cannot create a BPF map of %s (%s)",
						     show_size(size * copies).text, name));
	*area = (struct area){TAKE_FD(fd), memory, size, copies};
	return NULL;
}

void area_deinit(struct area *area)
{
	if (!area->memory)
		return;
	munmap(area->memory, area->size * area->copies);
	close(area->fd);
	*area = (struct area){};
}
