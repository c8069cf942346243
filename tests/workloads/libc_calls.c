/* Calls an IFUNC, and both versions of a versioned function, with sizes that nothing else uses. */
#include "workload.h"

void *old_memcpy(void *to, const void *from, size_t size);
#if defined(__x86_64__)
__asm__(".symver old_memcpy, memcpy@GLIBC_2.2.5");
#else
__asm__(".symver old_memcpy, memcpy@GLIBC_2.17");
#endif

int main(void)
{
	static char one[5000], other[5000];
	volatile size_t size = 4321;

	for (int i = 0; i < 7; i++)
		CHECK(!memcmp(one, other, size));
	for (int i = 0; i < 3; i++)
		memcpy(one, other, size);
	for (int i = 0; i < 2; i++)
		old_memcpy(one, other, size + 1);
	return 0;
}
