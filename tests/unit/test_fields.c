/* Formats from text and from BTF, and how their fields are printed. */
#include "unit.h"

#include "base/ascii.h"
#include "event/format_btf.h"
#include "event/format_text.h"
#include "output/value.h"

#include <bpf/btf.h>

DEFINE_AUTO(struct btf *, btf__free)

static void assert_shown(const struct format *format, const void *data, size_t size,
			 const char *text, const char *json)
{
	SCOPED(buffer_deinit) struct buffer out = {};

	fields_add_text(&out, format, (struct bytes){data, size});
	assert_string_equal(buffer_text(&out), text);
	out.size = 0;
	fields_add_json(&(struct json){&out}, NULL, format, (struct bytes){data, size});
	assert_string_equal(buffer_text(&out), json);
}

static const char tracepoint[] =
	"name: demo\nID: 77\nformat:\n"
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
	"\tfield:char comm[TASK_COMM_LEN];\toffset:8;\tsize:4;\tsigned:0;\n"
	"\tfield:short pair[2];\toffset:12;\tsize:4;\tsigned:1;\n"
	"\tfield:const char * buf;\toffset:16;\tsize:8;\tsigned:0;\n"
	"\tfield:__data_loc u16[] ports;\toffset:24;\tsize:4;\tsigned:0;\n"
	"\tfield:__rel_loc char[] path;\toffset:28;\tsize:4;\tsigned:0;\n"
	"\tfield:__u8 address[sizeof(u16)];\toffset:32;\tsize:2;\tsigned:0;\n"
	"\tfield:bool done;\toffset:34;\tsize:1;\tsigned:0;\n\n"
	"print fmt: \"%s %p\", REC->comm, REC->buf\n";

TEST(a_tracepoint_decodes_by_its_text)
{
	struct {
		u64 prefix;
		char comm[4];
		s16 pair[2];
		u64 buf;
		u32 ports, path;
		u8 address[2], done, padding;
		u16 port_data[2];
		char path_data[8];
	} raw = {0,
		 {'f', 'u', 'l', 'l'},
		 {-1, 2},
		 0xabc,
		 4 << 16 | 36,
		 4 << 16 | 8,
		 {10, 255},
		 1,
		 0,
		 {80, 443},
		 "a b"};
	AUTO(format_free) struct format *format = NULL;
	u32 id;

	assert_ok(format_parse(tracepoint, &format, &id));
	assert_int_equal(id, 77);
	assert_shown(
		format, &raw, sizeof(raw),
		"comm=full pair=[-1,2] buf=0xabc ports=[80,443] path=\"a b\" address=[10,255] done=true",
		"{\"comm\":\"full\",\"pair\":[-1,2],\"buf\":\"0xabc\",\"ports\":[80,443],"
		"\"path\":\"a b\",\"address\":[10,255],\"done\":true}");
	assert_shown(format, &raw, 10,
		     "comm=fu pair=[] buf=0x0 ports=[] path=\"\" address=[] done=false",
		     "{\"comm\":\"fu\",\"pair\":[],\"buf\":\"0x0\",\"ports\":[],\"path\":\"\","
		     "\"address\":[],\"done\":false}");
}

static void assert_phrased(const char *print_fmt, s32 state, const char *expected)
{
	AUTO_FREE char *text = xasprintf("\nID: 1\n"
					 "\tfield:int state;\toffset:8;\tsize:4;\tsigned:1;\n"
					 "\tfield:__u8 peer[8];\toffset:12;\tsize:8;\tsigned:0;\n"
					 "\tfield:__u8 host[4];\toffset:20;\tsize:4;\tsigned:0;\n"
					 "print fmt: %s\n",
					 print_fmt);
	struct {
		u64 prefix;
		s32 state;
		u8 peer[8], host[4];
	} data = {0, state, {2, 0, 0, 80, 10, 0, 0, 7}, {127, 0, 0, 1}};
	AUTO(format_free) struct format *parsed = NULL;
	SCOPED(buffer_deinit) struct buffer out = {};

	assert_ok(format_parse(text, &parsed, NULL));

	AUTO(format_free) struct format *copy = format_copy(parsed);

	fields_add_text(&out, copy, (struct bytes){(const u8 *)&data, sizeof(data)});
	assert_non_null(strstr(buffer_text(&out), expected));
}

TEST(a_field_is_shown_in_the_words_of_its_print_fmt)
{
	const char *task =
		"\"%d%% %*s state=%s%s\", f(1, 2), 3, \",\", (REC->state & ((1 << 3) - 1)) ? "
		"__print_flags(REC->state & 7, \"|\", { 0x1, \"S\" }, { 2, \"D\" }) : \"R\", "
		"REC->state & 8 ? \"+\" : \"\"";
	const char *flags =
		"\"%s\", __print_flags(REC->state, \",\", { UNKNOWN, \"U\" }, "
		"{ (unsigned long)(( gfp_t)(1UL) | 6 & ~4), \"BOTH\" }, { 1, \"ONE\" }, { })";
	const char *symbols = "\"how %s\", __print_symbolic(REC->state, { -2, \"GONE\033\" })";
	const char *addresses = "\"%pISpc %pI4\", REC->peer, REC->host";

	assert_phrased(task, 0, "state=R ");
	assert_phrased(task, 8, "state=R+ ");
	assert_phrased(task, 3, "state=S|D ");
	assert_phrased(flags, 3, "state=BOTH ");
	assert_phrased(flags, 0x31, "state=ONE,0x30 ");
	assert_phrased(flags, 0, "state=0 ");
	assert_phrased(symbols, -2, "state=GONE\\x1b ");
	assert_phrased(symbols, 5, "state=5 ");
	assert_phrased(addresses, 0, " peer=10.0.0.7:80 host=127.0.0.1");
}

TEST(words_for_a_part_of_a_field_or_beyond_understanding_leave_the_number)
{
	SCOPED(buffer_deinit) struct buffer deep = {};

	assert_phrased("\"sub_state=%s\", REC->state & 1 ? \"odd\" : \"even\"", 3, "state=3 ");
	assert_phrased("\"%s\", __print_symbolic(REC->state & 1, { 1, \"odd\" })", 3, "state=3 ");
	assert_phrased("\"state=%s\", REC->state / 0 ? \"a\" : \"b\"", 3, "state=3 ");
	assert_phrased("\"state=%s\", REC->state & REC->host ? \"a\" : \"b\"", 3, "state=3 ");
	assert_phrased("\"state=%s\", __print_symbolic(REC->state, { 3, \"", 3, "state=3 ");
	buffer_add_text(&deep, "\"state=%s\", ");
	buffer_fill(&deep, '(', 1000000);
	assert_phrased(buffer_text(&deep), 3, "state=3 ");
}

TEST(a_bad_text_is_refused)
{
	struct format *format;

	assert_fails(format_parse("name: x\n", &format, NULL), "no ID");
	assert_fails(
		format_parse("name: x\nID: 1\nfield:int a; offset:65535; size:4;", &format, NULL),
		"int a");
}

static bool keeps_print_fmt(const char *print_fmt)
{
	SCOPED(buffer_deinit) struct buffer text = {};
	AUTO(format_free) struct format *format = NULL;

	assert_ok(format_parse(tracepoint, &format, NULL));
	free(format->print_fmt);
	format->print_fmt = xstrdup(print_fmt);
	format_write(&text, format, "demo", 1);
	return strstr(buffer_text(&text), print_fmt);
}

TEST(a_print_fmt_stays_only_if_perf_can_follow_it)
{
	assert_true(keeps_print_fmt("\"f(x); %s\", REC->done ? \"y.\" : \"n\""));
	assert_true(keeps_print_fmt("\"%s\", __print_symbolic(REC->done, { 1, \"yes\" })"));
	assert_false(keeps_print_fmt("\"%d\", REC->gone"));
	assert_false(keeps_print_fmt("\"%pU\", &REC->comm"));
	assert_false(keeps_print_fmt("\"100%% %c\", REC->done"));
	assert_false(keeps_print_fmt("\"%s\", __print_symbolic(REC->done)"));
	assert_false(keeps_print_fmt("\"%s\", __get_str(gone)"));
	assert_false(keeps_print_fmt("\"%s\", __print_dynamic_array(ports, 2)"));
	assert_false(keeps_print_fmt("\"%d\", REC->done ^ 1"));
	assert_false(keeps_print_fmt("\"a\t%d\", REC->done"));
}

struct __attribute__((packed)) channel {
	u64 prefix;
	s32 state;
	u32 low : 3;
	s32 negative : 5;
	u32 : 6;
	u32 straddling : 18;
	struct {
		char name[4];
		s32 id;
	} peers[2];
	float ratio;
};

static int add_channel_type(struct btf *btf)
{
	int number = btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
	int natural = btf__add_int(btf, "unsigned int", 4, 0);
	int name = btf__add_array(btf, number, btf__add_int(btf, "char", 1, BTF_INT_SIGNED), 4);
	int ratio = btf__add_float(btf, "float", 4);
	int state = btf__add_enum(btf, "state", 4);

	btf__add_enum_value(btf, "FAILED", (u32)-2);

	int peer = btf__add_struct(btf, "peer", 8);

	btf__add_field(btf, "name", name, 0, 0);
	btf__add_field(btf, "id", number, 32, 0);

	int peers = btf__add_array(btf, number, btf__add_typedef(btf, "peer_t", peer), 2);
	int channel = btf__add_struct(btf, "channel", 28);

	btf__add_field(btf, "state", state, 0, 0);
	btf__add_field(btf, "low", natural, 32, 3);
	btf__add_field(btf, "negative", number, 35, 5);
	btf__add_field(btf, "straddling", natural, 46, 18);
	btf__add_field(btf, "peers", peers, 64, 0);
	btf__add_field(btf, "ratio", ratio, 192, 0);
	return channel;
}

TEST(a_channel_decodes_by_its_btf)
{
	AUTO(btf__free) struct btf *btf = btf__new_empty();
	AUTO(format_free) struct format *format = format_new();
	struct channel raw = {0, -2, 5, -7, 200000, {{"ann", -1}, {"bob", 2}}, 0.1F};

	assert_ok(format_add_btf(format, btf, add_channel_type(btf), NULL, FORMAT_PREFIX));
	assert_int_equal(format->size, sizeof(raw));
	assert_string_equal(format_find(format, "state")->c_type, "enum state");
	assert_shown(
		format, &raw, sizeof(raw),
		"state=FAILED low=5 negative=-7 straddling=200000 peers_0_name=ann peers_0_id=-1 "
		"peers_1_name=bob peers_1_id=2 ratio=0.1",
		"{\"state\":\"FAILED\",\"low\":5,\"negative\":-7,\"straddling\":200000,"
		"\"peers_0_name\":\"ann\",\"peers_0_id\":-1,\"peers_1_name\":\"bob\","
		"\"peers_1_id\":2,\"ratio\":0.1}");
}

TEST(a_type_beyond_the_limits_is_refused)
{
	AUTO(btf__free) struct btf *btf = btf__new_empty();
	AUTO(format_free) struct format *format = format_new();
	int byte = btf__add_int(btf, "unsigned char", 1, 0);
	int empty = btf__add_struct(btf, "empty", 0);
	int endless = btf__add_struct(btf, "endless", 1);

	btf__add_field(btf, "inner", endless, 0, 0);
	assert_fails(format_add_btf(format, btf, endless, NULL, 8), "nests");
	assert_fails(format_add_btf(format, btf, 0, "nothing", 8), "incomplete");
	assert_fails(format_add_btf(format, btf, btf__add_array(btf, byte, byte, 70000), NULL, 8),
		     "too large");
	assert_fails(format_add_btf(format, btf, btf__add_array(btf, byte, empty, ~0U), NULL, 8),
		     "fields");
}

TEST(untyped_data_is_text_only_if_it_looks_like_text)
{
	AUTO(format_free) struct format *format = format_new();

	format_append(format, &(struct field){"data", .kind = FIELD_TEXT_OR_BYTES, .size = 6});
	assert_shown(format, "12345678hi\t!\n\0", 14, "hi\\t!", "{\"text\":\"hi\\t!\\n\"}");
	assert_shown(format, "12345678hi\0\0\1\0", 14, "data=686900000100",
		     "{\"data\":\"686900000100\"}");
}

TEST(json_is_valid_utf8_without_controls)
{
	SCOPED(buffer_deinit) struct buffer out = {};
	struct json json = {&out, .in_html = true};

	json_begin_array(&json, NULL);
	json_string(&json, NULL, "\"\\\033\177\302\233 \303\251 \303 \355\240\200</");
	json_string(&json, NULL, NULL);
	json_double(&json, NULL, __builtin_inf());
	json_signed(&json, NULL, INT64_MIN);
	json_end_array(&json);
	assert_string_equal(
		buffer_text(&out),
		"[\"\\\"\\\\\\u001b\\u007f\\u009b \303\251 \\\\xc3 \\\\xed\\\\xa0\\\\x80"
		"\\u003c/\",null,null,-9223372036854775808]");
}

TEST(the_fast_scan_passes_exactly_the_plain_bytes)
{
	for (int byte = 0; byte < 256; byte++) {
		bool is_plain = byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';

		for (size_t at = 0; at < 8; at++) {
			char text[] = " !#[]~az";

			text[at] = (char)byte;
			assert_int_equal(ascii_plain_length(text, 8), is_plain ? 8 : 0);
		}
	}
}

RUN_TESTS(cmocka_unit_test(the_fast_scan_passes_exactly_the_plain_bytes),
	  cmocka_unit_test(a_tracepoint_decodes_by_its_text),
	  cmocka_unit_test(a_field_is_shown_in_the_words_of_its_print_fmt),
	  cmocka_unit_test(words_for_a_part_of_a_field_or_beyond_understanding_leave_the_number),
	  cmocka_unit_test(a_bad_text_is_refused),
	  cmocka_unit_test(a_print_fmt_stays_only_if_perf_can_follow_it),
	  cmocka_unit_test(a_channel_decodes_by_its_btf),
	  cmocka_unit_test(a_type_beyond_the_limits_is_refused),
	  cmocka_unit_test(untyped_data_is_text_only_if_it_looks_like_text),
	  cmocka_unit_test(json_is_valid_utf8_without_controls))
