/*
 * A library for Node to load. It tangles the objects that the stack and the generated code lead to,
 * and then runs in the ruins, with frames that point all over them and into each other.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define OBJECTS_MAX 50000
#define FIELDS 10
#define AREA_WORDS 32768
#define FRAME_WORDS 1024

/* push %rbp; mov %rsi, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const char count_down[] = "\x55\x48\x89\xf5\x48\xff\xcf\x75\xfb\x5d\xc3";

static uintptr_t objects[OBJECTS_MAX], *area;
static size_t count;

/* Memory is reached through the kernel, which refuses what is not there. */
static void collect(uintptr_t address, size_t words)
{
	static uintptr_t copy[AREA_WORDS];
	struct iovec local = {copy, words * sizeof(*copy)},
		     remote = {(void *)address, local.iov_len};
	ssize_t size = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(*copy) && count < OBJECTS_MAX; i++)
		if (copy[i] % 8 == 1 && copy[i] >> 32 && !(copy[i] >> 47))
			objects[count++] = copy[i];
}

static void collect_all(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];

	collect((uintptr_t)line, FRAME_WORDS);
	while (fgets(line, sizeof(line), maps))
		if (strstr(line, "xp 00000000 00:00 0 "))
			collect(strtoul(line, NULL, 16), AREA_WORDS);
	for (size_t i = 0; i < count; i++)
		collect(objects[i] - 1, FIELDS);
}

static uintptr_t lure(uintptr_t self)
{
	uintptr_t any = objects[random() % count], code = (uintptr_t)(area + random() % AREA_WORDS);

	return (uintptr_t[]){any, any, any, self, code, random() << 32}[random() % 6];
}

__attribute__((constructor)) static void run_in_ruins(void)
{
	volatile uintptr_t frames[FRAME_WORDS];

	area = mmap(NULL, AREA_WORDS * sizeof(*area), PROT_READ | PROT_WRITE | PROT_EXEC,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	collect_all();
	for (size_t i = 0; i < count; i += 7) {
		uintptr_t word = lure(objects[i]), field = objects[i] + 7 + random() % FIELDS * 8;
		struct iovec local = {&word, sizeof(word)}, remote = {(void *)field, sizeof(word)};

		process_vm_writev(getpid(), &local, 1, &remote, 1, 0);
	}
	for (size_t i = 0; i < AREA_WORDS; i++)
		area[i] = lure((uintptr_t)&area[i] + 1);
	prctl(PR_SET_NAME, "ruins");
	for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;) {
		void *code = area + random() % (AREA_WORDS - 2);

		for (int i = 0; i < FRAME_WORDS; i++)
			frames[i] = lure((uintptr_t)&frames[(i + random() % 16) % FRAME_WORDS]);
		memcpy(code, count_down, sizeof(count_down));
		((void (*)(long, volatile void *))code)(1000000, &frames[8]);
	}
	puts("{}");
	fflush(stdout);
	pause();
}
