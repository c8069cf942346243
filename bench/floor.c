/*
 * floor SECTION... -- COMMAND...: keeps an empty BPF program on each of these hooks while COMMAND
 * runs. What that costs is the kernel's part, which no tracer that uses the hook can avoid.
 */
#include "codegen/emit.h"
#include "probe/probe.h"

#include <stdio.h>
#include <sys/wait.h>

static struct error *attach_nothing(struct runtime *runtime, struct resolver *resolver,
				    const char *section)
{
	SCOPED(probes_deinit) probe_vector probes = {};

	TRY(probe_resolve_section(resolver, section, &probes));
	vector_each(site, &probes.items[0]->sites) {
		AUTO(program_free) struct program *program = program_new(runtime, site);
		int fd, link;

		emit_entry(program);
		emit_return(program);
		TRY(program_load(program, "weir_floor", NULL, &fd, NULL));
		TRY(site_attach(site, fd, -1, &link));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	struct runtime runtime = {kernel_new()};
	struct resolver *resolver = resolver_new(runtime.kernel, &(struct probe_target){});
	int status;

	for (argv++; *argv && strcmp(*argv, "--") != 0; argv++) {
		const struct error *error = attach_nothing(&runtime, resolver, *argv);

		if (error)
			return fprintf(stderr, "floor: %s\n", error->message), EXIT_FAILURE;
	}
	if (*argv && !fork())
		_exit(execvp(argv[1], argv + 1));
	return wait(&status) < 0 || status;
}
