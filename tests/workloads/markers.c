/* Passes USDT markers, one of them only while its semaphore is raised, and says how often. */
#include "workload.h"

#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define SEMAPHORE(name) \
	__attribute__((section(".probes"))) volatile unsigned short shop_##name##_semaphore

SEMAPHORE(order__placed);
SEMAPHORE(guarded);
SEMAPHORE(twice);

int stock = -40;
long shelves[8] = {10, 11, 12, 13, 14, 15, 16, 17};

PROBED void place(signed char small, const char *text, long *numbers, long index)
{
	DTRACE_PROBE6(shop, order__placed, small, text, numbers[index], stock, -3, shelves[2]);
}

int main(void)
{
	int guarded = 0;

	for (int i = 0; i < 8; i++) {
		char text[16];

		snprintf(text, sizeof(text), "item%d", i);
		place(-i, text, shelves, i);
		stock--;
		if (shop_guarded_semaphore) {
			DTRACE_PROBE(shop, guarded);
			guarded++;
		}
	}
	DTRACE_PROBE1(shop, twice, (unsigned char)200);
	DTRACE_PROBE1(shop, twice, 5000000000UL);
	printf("%d\n", guarded);
	return 0;
}
