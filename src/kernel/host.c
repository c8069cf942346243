#include "kernel/host.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <sys/utsname.h>

/* The file is slow to read whole on a large machine, and the first CPU says it all. */
static char *cpu_model(void)
{
	AUTO(fclose) FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
	char line[256];

	while (cpuinfo && fgets(line, sizeof(line), cpuinfo) && line[0] != '\n') {
		const char *value = strstr(line, ": ");

		if (value && text_after(line, "model name"))
			return xstrndup(value + 2, strcspn(value + 2, "\n"));
	}
	return NULL;
}

void host_describe(struct recording *recording)
{
	SCOPED(buffer_deinit) struct buffer words = {};
	struct utsname names = {};
	struct timespec wall;

	uname(&names);
	clock_gettime(CLOCK_REALTIME, &wall);
	recording->wall_clock_offset = wall.tv_sec * SECOND + wall.tv_nsec - clock_now();
	recording->written_by = xstrdup("weir " WEIR_VERSION);
	recording->host = (struct host){
		.name = xstrdup(names.nodename),
		.release = xstrdup(names.release),
		.architecture = xstrdup(names.machine),
		.cpu_model = cpu_model(),
		.cpus_online = sysconf(_SC_NPROCESSORS_ONLN),
		.cpus_possible = sysconf(_SC_NPROCESSORS_CONF),
		.memory_bytes = (u64)sysconf(_SC_PHYS_PAGES) * getpagesize(),
	};

	error_free(file_read("/proc/self/cmdline", 16 * MIB, &words));
	buffer_text(&words);
	for (size_t at = 0; at < words.size; at += strlen(words.data + at) + 1)
		vector_push(&recording->command_line, xstrdup(words.data + at));
}
