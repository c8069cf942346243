#include "kernel/cpus.h"

#include "base/file.h"

#include <ctype.h>
#include <errno.h>

static bool take_number(const char **at, unsigned long *number)
{
	char *end;

	*at += strspn(*at, " ");
	if (!isdigit((u8) * *at))
		return false;
	*number = strtoul(*at, &end, 10);
	*at = end + strspn(end, " ");
	return *number < CPUS_MAX;
}

struct error *cpus_parse(const char *text, struct cpus *cpus)
{
	unsigned long first, last;

	*cpus = (struct cpus){};
	for (const char *at = text; take_number(&at, &first); at++) {
		last = first;
		if (*at == '-' && (at++, !take_number(&at, &last) || last < first))
			break;
		while (first <= last)
			cpus_add(cpus, first++);
		if (!*at)
			return NULL;
		if (*at != ',')
			break;
	}
	return error_hint(error_usage("'%s' is not a list of CPUs", text), "write it like 0,2-5");
}

static struct error *read_list(const char *name, struct cpus *cpus)
{
	AUTO_FREE char *text = file_read_text("/sys/devices/system/cpu/%s", name);

	if (!text)
		return error_errno(errno, "cannot read /sys/devices/system/cpu/%s", name);
	return cpus_parse(text, cpus);
}

struct error *cpus_online(struct cpus *cpus)
{
	return read_list("online", cpus);
}

static struct error *count_list(const char *name, u32 *count)
{
	struct cpus cpus;

	TRY(read_list(name, &cpus));
	for (*count = CPUS_MAX; !cpus_has(&cpus, *count - 1);)
		--*count;
	return NULL;
}

struct error *cpus_possible(u32 *count)
{
	return count_list("possible", count);
}

struct error *cpus_present(u32 *count)
{
	return count_list("present", count);
}
