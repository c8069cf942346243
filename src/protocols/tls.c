/* TLS, which is recognised by its record header and has no label. */
#include "protocols/parser.h"

#define FIRST_RECORD_TYPE 20 /* change_cipher_spec */
#define LAST_RECORD_TYPE 23  /* application_data */
#define RECORD_MAX (16384 + 2048)

static bool tls_label(const struct exchange *exchange, struct statements *statements,
		      struct label_draft *draft)
{
	struct cursor request = cursor_over_bytes(exchange->request);
	u8 type = cursor_read(&request, u8);
	u32 version = scan_big_endian(&request, 2);
	u32 length = scan_big_endian(&request, 2);

	return !request.overrun && type >= FIRST_RECORD_TYPE && type <= LAST_RECORD_TYPE &&
	       version >= 0x0300 && version <= 0x0303 && length && length <= RECORD_MAX;
}

const struct protocol_parser tls_parser = {"tls", tls_label};
