#include "languages/language.h"

#include <sys/uio.h>

#define SMALLEST_PAGE 4096

u64 vm_frame(const struct vm *vm, struct typed_frame frame)
{
	frame.language = vm->language->name;
	return typed_frame_add(vm->frames, &frame);
}

u64 vm_marker(const struct vm *vm, const char *name)
{
	return typed_frame_add(vm->frames, &(struct typed_frame){name, .owner = OWNER_RUNTIME});
}

bool vm_read(const struct vm *vm, u64 address, void *to, size_t size)
{
	struct iovec local = {to, size}, remote = {(void *)(uintptr_t)address, size};

	if (address && process_vm_readv(vm->pid, &local, 1, &remote, 1, 0) == (ssize_t)size)
		return true;
	memset(to, 0, size);
	return false;
}

/* Page by page, as the string may end just before one that is not mapped. */
bool vm_read_string(const struct vm *vm, u64 address, char *to, size_t size)
{
	for (size_t done = 0, piece; done < size; done += piece) {
		piece = MIN(size - done, SMALLEST_PAGE - (address + done) % SMALLEST_PAGE);
		if (!vm_read(vm, address + done, to + done, piece))
			break;
		if (memchr(to + done, '\0', piece))
			return true;
	}
	*to = '\0';
	return false;
}
