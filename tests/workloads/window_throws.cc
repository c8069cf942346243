// A function that throws on every other call, starting with the first.
#include "workload.h"

extern "C" PROBED void risky(int call)
{
	if (call % 2 == 0)
		throw call;
}

int main()
{
	int caught = 0;

	for (int call = 0; call < 10; call++) {
		try {
			risky(call);
		} catch (int) {
			caught++;
		}
	}
	printf("%d\n", caught);
}
