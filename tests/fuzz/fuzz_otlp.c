/* Any bytes as a collector's answer, and as a list in the environment. */
#include "fuzz.h"

#include "output/export/otlp_input.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_FREE char *text = xstrndup((const char *)data, size);
	SCOPED(otlp_pairs_deinit) otlp_pairs pairs = {};
	struct otlp_reply reply;

	error_free(otlp_pairs_parse(text, &pairs));
	if (otlp_parse_reply((struct bytes){data, size}, &reply) && reply.message.size &&
	    (reply.message.data < data || reply.message.data + reply.message.size > data + size))
		abort();
	return 0;
}
