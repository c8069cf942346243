#include "kernel/release.h"

#include "base/file.h"

static u32 number_at(const char *text)
{
	u32 parts[3] = {};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		char *end;

		parts[i] = MIN(strtoul(text, &end, 10), i < 2 ? UINT8_MAX : UINT16_MAX);
		if (*end != '.')
			break;
		text = end + 1;
	}
	return RELEASE(parts[0], parts[1], parts[2]);
}

/* As in "#1 SMP Debian 6.1.27-1 (2023-05-08)" and "Ubuntu 6.11.0-26.26-generic 6.11.11". */
static u32 packaged(const char *build, const char *signature)
{
	const char *debian = strstr(build, " Debian ");
	const char *ubuntu = signature ? strrchr(signature, ' ') : NULL;

	return debian ? number_at(debian + strlen(" Debian ")) : number_at(ubuntu ?: "");
}

u32 release_parse(const char *name, const char *build, const char *signature)
{
	u32 named = number_at(name), exact = packaged(build, signature);

	return exact >> 16 == named >> 16 ? MAX(named, exact) : named;
}

u32 release_running(void)
{
	AUTO_FREE char *name = file_read_text("/proc/sys/kernel/osrelease");
	AUTO_FREE char *build = file_read_text("/proc/sys/kernel/version");
	AUTO_FREE char *signature = file_read_text("/proc/version_signature");

	return release_parse(name ?: "", build ?: "", signature);
}
