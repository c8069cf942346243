/* Sets of signals, what comes with a signal, and how a thread ended. */
#include "syscalls/decoders.h"

#include <signal.h>
#include <sys/wait.h>

void decode_signal_set(struct printer *printer, u64 set)
{
	bool is_inverted = __builtin_popcountll(set) > 32;

	print_word_edge(printer);
	buffer_add_text(printer->out, is_inverted ? "~[" : "[");
	for (u64 rest = is_inverted ? ~set : set; rest;) {
		add_signal_name(printer->out, __builtin_ctzll(rest) + 1);
		rest &= rest - 1;
		if (rest)
			buffer_add_char(printer->out, ' ');
	}
	buffer_add_char(printer->out, ']');
	print_word_edge(printer);
}

static void print_signal_member(struct printer *printer, const char *key, u32 signal)
{
	static const struct syscall_type signal_type = {SHAPE_SIGNAL, sizeof(int)};

	print_member(printer, key, &signal_type, signal);
}

/* The names of the codes with which the kernel raises SIGNAL for a fault, or NULL. */
static const struct syscall_type *fault_causes(int signal)
{
	return signal == SIGSEGV   ? &segv_cause_type
	       : signal == SIGBUS  ? &bus_cause_type
	       : signal == SIGILL  ? &ill_cause_type
	       : signal == SIGFPE  ? &fpe_cause_type
	       : signal == SIGTRAP ? &trap_cause_type
				   : NULL;
}

static void print_sender(struct printer *printer, struct cursor *details)
{
	print_signed_member(printer, "si_pid", cursor_read(details, int));
	print_signed_member(printer, "si_uid", cursor_read(details, u32));
}

/* INFO is past the signal's number. */
static void print_signal_details(struct printer *printer, int signal, struct cursor info)
{
	cursor_take(&info, sizeof(int));

	int code = cursor_read(&info, int);
	bool is_specific = code > 0 && code < SI_KERNEL;

	cursor_take(&info, printer->word_size - sizeof(int));
	if (is_specific && fault_causes(signal)) {
		print_member(printer, "si_code", fault_causes(signal), code);
		print_key(printer, "si_addr");
		print_address(printer, cursor_read_number(&info, printer->word_size));
	} else if (is_specific && signal == SIGCHLD) {
		print_member(printer, "si_code", &child_change_type, code);
		print_sender(printer, &info);
		if (code == CLD_EXITED)
			print_signed_member(printer, "si_status", cursor_read(&info, int));
		else
			print_signal_member(printer, "si_status", cursor_read(&info, int));
	} else {
		print_member(printer, "si_code", &signal_origin_type, code);
		if (code == SI_USER || code == SI_TKILL || code == SI_QUEUE)
			print_sender(printer, &info);
		if (code == SI_QUEUE)
			print_signed_member(printer, "si_int", cursor_read(&info, int));
	}
}

void decode_signal_info(struct printer *printer, struct cursor info)
{
	int signal = cursor_read(&info, int);

	print_open(printer, '{');
	print_signal_member(printer, "si_signo", signal);
	if (signal)
		print_signal_details(printer, signal, info);
	print_close(printer, '}');
}

static struct cursor payload_of(struct bytes raw)
{
	struct cursor cursor = cursor_over(raw.data, raw.size);

	cursor_take(&cursor, FORMAT_PREFIX);
	return cursor;
}

void signal_add_text(struct buffer *out, struct bytes raw)
{
	struct printer printer = {out, .word_size = sizeof(u64)};
	struct cursor info = payload_of(raw);
	int signal = cursor_read(&info, int);

	add_signal_name(out, signal);
	buffer_add_text(out, " {");
	print_signal_details(&printer, signal, info);
	buffer_add_char(out, '}');
}

void signal_add_json(struct buffer *out, struct bytes raw)
{
	decode_signal_info(&(struct printer){out, true, .word_size = sizeof(u64)}, payload_of(raw));
}

void thread_end_add_text(struct buffer *out, struct bytes raw)
{
	struct cursor payload = payload_of(raw);

	add_wait_status(out, cursor_read(&payload, u32));
}

void thread_end_add_json(struct buffer *out, struct bytes raw)
{
	struct printer printer = {out, true};
	struct cursor payload = payload_of(raw);
	u32 status = cursor_read(&payload, u32);

	print_open(&printer, '{');
	if (WIFEXITED(status))
		print_signed_member(&printer, "status", WEXITSTATUS(status));
	else
		print_signal_member(&printer, "signal", WTERMSIG(status));
	print_close(&printer, '}');
}
