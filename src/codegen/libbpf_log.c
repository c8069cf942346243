#include "codegen/libbpf_log.h"

#include "base/log.h"
#include "base/text.h"
#include "kernel/privilege.h"

#include <bpf/libbpf.h>

/* libbpf's callback has no argument for it. */
static char first_complaint[512];

__attribute__((format(printf, 2, 0))) static int keep(enum libbpf_print_level level,
						      const char *format, va_list arguments)
{
	if (level != LIBBPF_WARN)
		return 0;

	AUTO_FREE char *line = xvasprintf(format, arguments);
	const char *text = text_after(line, "libbpf: ") ?: line;

	log_detail("libbpf: %.*s", (int)(strlen(text) - text_ends_with(text, "\n")), text);
	if (!*first_complaint)
		snprintf(first_complaint, sizeof(first_complaint), "%.*s", (int)strcspn(text, "\n"),
			 text);
	return 0;
}

void libbpf_log_begin(void)
{
	*first_complaint = '\0';
	libbpf_set_print(keep);
}

struct error *libbpf_log_error(int number, const char *what)
{
	struct error *error = *first_complaint ? error_new("%s: %s", what, first_complaint)
					       : error_errno(number, "%s", what);

	error->number = abs(number);
	return privilege_explain(error);
}
