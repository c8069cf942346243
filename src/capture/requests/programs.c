/* Where the programs of bpf/request.bpf.c go on the running kernel. */
#include "capture/goroutines/goroutines.h"
#include "capture/requests/run.h"

#include <bpf/btf.h>
#include <sys/syscall.h>

struct request_hook {
	const char *program;
	const char *target;
	bool is_return;
};

static const struct request_hook socket_tracepoints[] = {
	{"weir_read", SOCKET_READ_TRACEPOINT},
	{"weir_write", "sock_send_length"},
	{"weir_arrival", "sk_data_ready"},
	{},
};

/* What stands in for them before Linux 6.3. A kernel may lack a family, and then its functions. */
static const struct request_hook socket_functions[] = {
	{"weir_recvmsg", "inet_recvmsg", true},
	{"weir_recvmsg", "inet6_recvmsg", true},
	{"weir_recvmsg", "unix_stream_recvmsg", true},
	{"weir_sendmsg", "inet_sendmsg", true},
	{"weir_sendmsg", "inet6_sendmsg", true},
	{"weir_sendmsg", "unix_stream_sendmsg", true},
	{"weir_sendpage", "inet_sendpage", true},
	{"weir_sendpage", "unix_stream_sendpage", true},
	{"weir_arrival", "sock_def_readable"},
	{},
};

static const struct request_hook tcp_tracepoints[] = {
	{"weir_tcp_state", "inet_sock_set_state"},
	{"weir_segment", "tcp_probe"},
	{"weir_resend", "tcp_retransmit_skb"},
	{},
};

static struct error *load_at_tracepoints(struct tracer *tracer, const struct builtin *builtin,
					 const struct request_hook *hook,
					 const struct bindings *bindings)
{
	for (; hook->program; hook++)
		TRY(tracer_load_builtin(tracer, builtin, hook->program, hook->target, bindings,
					TURN_USUAL));
	return NULL;
}

static struct error *load_at_functions(struct tracer *tracer, const struct builtin *builtin,
				       const struct request_hook *hook,
				       const struct bindings *bindings)
{
	struct btf *btf = NULL;

	TRY(error_hint(error_prefix(kernel_require(tracer->plan->kernel, FEATURE_FENTRY),
				    "before Linux 6.3, %%request needs fentry"),
		       "time the server's handler with --window FUNCTION, or use --window %%loop"));
	TRY(kernel_btf(tracer->plan->kernel, &btf));
	for (; hook->program; hook++) {
		s32 id = btf__find_by_name_kind(btf, hook->target, BTF_KIND_FUNC);

		if (id < 0)
			continue;

		struct attachment attachment = {
			.site = *vector_push(&tracer->own_sites,
					     NEW(struct site, .hook = HOOK_FENTRY, .id = id,
						 .is_return = hook->is_return,
						 .target = xstrdup(hook->target))),
		};

		TRY(builtin_load(builtin, hook->program, tracer->runtime, attachment.site, bindings,
				 &attachment.program));
		tracer_attach(tracer, &attachment);
	}
	return NULL;
}

static void bind_windows(const struct requests *requests, struct request_config *config,
			 struct bindings *bindings)
{
	const struct window_request *wishes = requests->source.tracer->plan->request->windows;
	const struct window_set *set = &requests->watched->set;

	config->serves = true;
	config->set = set->index;
	config->port_count = wishes->port_count;
	memcpy(config->ports, wishes->ports, sizeof(config->ports));
	bindings->areas[REQUEST_AREA_CONTROLS] = &set->table->area;
	bindings->areas[REQUEST_AREA_DURATIONS] = &set->durations;
	bindings->records[REQUEST_RECORD_ENDED] =
		(struct record_binding){requests->ended, sizeof(struct request_facts)};
	bindings->terms = &requests->watched->planned->selector->terms;
}

struct error *request_programs_load(struct requests *requests)
{
	struct tracer *tracer = requests->source.tracer;
	struct request_config config = {
		.slot_count = requests->slot_count,
		.plain_calls = {SYS_read, SYS_write},
		.addressed_calls = {SYS_recvfrom, SYS_sendto},
		.vector_calls = {SYS_readv, SYS_writev},
		.message_calls = {SYS_recvmsg, SYS_sendmsg},
	};
	struct bindings bindings = {
		.areas[REQUEST_AREA_TABLE] = &requests->area,
		.areas[REQUEST_AREA_GOROUTINES] = goroutines_area(tracer),
		.records[REQUEST_RECORD_WAIT] = {requests->waits,
						 sizeof(struct wait_record) +
							 sizeof(struct request_facts)},
	};
	const struct builtin *builtin;

	if (requests->watched)
		bind_windows(requests, &config, &bindings);
	TRY(tracer_add_builtin(tracer, "request", &config, sizeof(config), &builtin));
	if (tracer_has_tracepoint(tracer, SOCKET_READ_TRACEPOINT))
		TRY(load_at_tracepoints(tracer, builtin, socket_tracepoints, &bindings));
	else
		TRY(load_at_functions(tracer, builtin, socket_functions, &bindings));
	return load_at_tracepoints(tracer, builtin, tcp_tracepoints, &bindings);
}
