/* Any text as a tracepoint's format. What weir writes for it must parse again. */
#include "fuzz.h"

#include "event/format_text.h"
#include "output/value.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_FREE char *text = xstrndup((const char *)data, size);
	AUTO(format_free) struct format *format = NULL;
	AUTO(format_free) struct format *again = NULL;
	AUTO(error_free) struct error *error = format_parse(text, &format, NULL);
	SCOPED(buffer_deinit) struct buffer out = {};

	if (error)
		return 0;
	format_write(&out, format, "event", 1);
	if (format_parse(buffer_text(&out), &again, NULL))
		abort();
	fields_add_text(&out, format, (struct bytes){data, size});
	return 0;
}
