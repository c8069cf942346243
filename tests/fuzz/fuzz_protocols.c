/*
 * Any bytes as an exchange: the first says whether it is cut and how much of it is the reply. The
 * label must be printable. The same bytes as the value of a statement must not show in its label.
 */
#include "fuzz.h"

#include "base/text.h"
#include "protocols/protocols.h"
#include "protocols/sql.h"

#define SECRET "s3cr3t"

static void check_exchange(const u8 *data, size_t size)
{
	AUTO(labeller_free) struct labeller *labeller = labeller_new();
	SCOPED(buffer_deinit) struct buffer escaped = {};
	size_t reply = MIN(data[0] & 15U, size - 1);
	struct exchange exchange = {
		.request = {data + 1 + reply, size - 1 - reply},
		.is_cut = data[0] & 16,
		.reply = {data + 1, reply},
	};
	struct request_label label;
	struct bytes all = {data + 1, size - 1};

	exchange_is_unfinished(&(struct exchange){0, exchange.request, false, all, size, all});
	labeller_learn(labeller, &exchange);
	labeller_label(labeller, &exchange, &label);
	text_escape(&escaped, label.text, strlen(label.text), 0);
	if (label.text[REQUEST_LABEL_MAX] || !text_is(buffer_text(&escaped), label.text))
		abort();
}

/* Quotes the data as a client would, with backslashes or without, and cuts the statement. */
static void check_values(const u8 *data, size_t size)
{
	SCOPED(buffer_deinit) struct buffer statement = {};
	SCOPED(buffer_deinit) struct buffer label = {};
	bool uses_backslashes = data[0] & 32;

	buffer_add_text(&statement, "SELECT '");
	for (size_t i = 1; i < size; i++) {
		if (data[i] == '\'' || (data[i] == '\\' && uses_backslashes))
			buffer_add_char(&statement, uses_backslashes ? '\\' : '\'');
		if (data[i] == ',')
			buffer_add_text(&statement, "', '");
		else if (data[i] == 's')
			buffer_add_text(&statement, SECRET);
		else
			buffer_add_char(&statement, data[i]);
	}
	buffer_add_text(&statement, "' FROM t");

	bool is_cut = data[0] & 16;
	struct bytes text = {(const u8 *)statement.data, statement.size / (is_cut ? 2 : 1)};

	sql_normalise(&label, data[0] & 64 ? SQL_MYSQL : SQL_POSTGRESQL, text, is_cut);
	if (strstr(buffer_text(&label), SECRET))
		abort();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	if (size) {
		check_exchange(data, size);
		check_values(data, size);
	}
	return 0;
}
