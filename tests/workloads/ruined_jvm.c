/*
 * ruined_jvm LIBJVM STRIDE: starts a Java VM, and forks a child that overwrites every STRIDE-th
 * word of its generated code. The child then runs in the ruins, with a stack that points all over
 * them and into itself.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define AREAS_MAX 8
#define USED_WORDS 60000 /* of an area, by a VM that has only started */
#define LURES 1024

static const char count_down[] = "\x48\xff\xcf\x75\xfb\xc3"; /* 1: dec %rdi; jnz 1b; ret */

static uintptr_t *areas[AREAS_MAX];
static int area_count;

static void find_code(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];

	while (area_count < AREAS_MAX && fgets(line, sizeof(line), maps))
		if (strstr(line, " rwxp "))
			areas[area_count++] = (uintptr_t *)strtoul(line, NULL, 16);
}

static uintptr_t *somewhere(void)
{
	return areas[random() % area_count] + random() % USED_WORDS;
}

static void run_in_ruins(int stride)
{
	volatile uintptr_t lures[LURES];

	prctl(PR_SET_NAME, "scene");
	find_code();
	for (int area = 0; area < area_count; area++)
		for (uintptr_t *word = areas[area]; word < areas[area] + USED_WORDS; word += stride)
			*word = (uintptr_t[]){(uintptr_t)word, (uintptr_t)somewhere(),
					      random() % 999,
					      random() << 33 ^ random()}[random() % 4];
	while (clock() < CLOCKS_PER_SEC / 2) {
		for (int i = 0; i < LURES; i++)
			lures[i] = i % 2 ? (uintptr_t)somewhere()
					 : (uintptr_t)&lures[random() % LURES];
		((void (*)(long))memcpy(somewhere(), count_down, sizeof(count_down)))(1000000);
	}
}

int main(int argc, char **argv)
{
	int (*create)(void **vm, void **environment, void *options) =
		dlsym(dlopen(argv[1], RTLD_NOW), "JNI_CreateJavaVM");
	int options[8] = {0x10008}, status;
	void *vm, *environment;

	if (create(&vm, &environment, options))
		return 1;
	if (!fork()) {
		run_in_ruins(atoi(argv[2]));
		_exit(0);
	}
	wait(&status);
	_exit(status != 0);
}
