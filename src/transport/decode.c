#include "transport/decode.h"

#include "abi/goroutine.h"
#include "abi/registers.h"

/* The trailers that only mend the others. */
struct repairs {
	u64 caller;
	const struct hijacked_returns *hijacked;
	size_t hijacked_count;
};

static void decode_registers(const struct trailer *trailer, struct user_state *user)
{
	user->mask = USER_REGISTERS_MASK;
	user->registers = trailer->words;
#ifdef USER_CS_32_BIT
	user->is_32_bit = trailer->words[USER_REGISTER_CS] == USER_CS_32_BIT;
#endif
}

static void decode_trailer(const struct trailer *trailer, struct sample *sample,
			   struct repairs *repairs)
{
	struct frames frames = {trailer->words, trailer->size / sizeof(u64)};

	switch ((enum trailer_kind)trailer->kind) {
	case TRAILER_PERIOD:
		sample->period = trailer->words[0];
		break;
	case TRAILER_KERNEL_FRAMES:
		sample->kernel_frames = frames;
		break;
	case TRAILER_USER_FRAMES:
		sample->user_frames = frames;
		break;
	case TRAILER_CALLER:
		repairs->caller = trailer->words[0];
		break;
	case TRAILER_USER_REGISTERS:
		decode_registers(trailer, &sample->user);
		break;
	case TRAILER_USER_STACK:
		sample->user.stack = (struct bytes){(const u8 *)trailer->words, trailer->size};
		break;
	case TRAILER_RETURNS:
		repairs->hijacked = (const struct hijacked_returns *)trailer->words;
		repairs->hijacked_count = (trailer->size - sizeof(struct hijacked_returns)) /
					  sizeof(struct hijacked_return);
		break;
	case TRAILER_GO:
		sample->user.goroutine = ((const struct go_trailer *)trailer->words)->g;
		sample->user.go_caller = ((const struct go_trailer *)trailer->words)->caller;
		break;
	case TRAILER_PYTHON:
		sample->user.python = (struct bytes){(const u8 *)trailer->words, trailer->size};
		break;
	}
}

/* Whether a frame still waits for this return: it may have been left, or be a tail call's. */
static bool is_pending(const struct hijacked_returns *hijacked, size_t index)
{
	u64 stack_pointer = hijacked->returns[index].stack_pointer;

	return stack_pointer >= hijacked->stack_pointer &&
	       (!index || stack_pointer != hijacked->returns[index - 1].stack_pointer);
}

static bool is_trampoline(const struct hijacked_returns *hijacked, u64 word)
{
	return (word & USER_ADDRESS_MASK) == hijacked->trampoline;
}

/* Until a function has saved it, its return address is in the link register. */
static void restore_in_registers(const struct repairs *repairs, u64 *registers)
{
#ifdef USER_REGISTER_LR
	for (size_t i = 0; registers && i < repairs->hijacked_count; i++)
		if (is_pending(repairs->hijacked, i) &&
		    is_trampoline(repairs->hijacked, registers[USER_REGISTER_LR]))
			registers[USER_REGISTER_LR] = repairs->hijacked->returns[i].address;
#endif
}

static void restore_in_chain(const struct repairs *repairs, u64 *addresses, size_t count)
{
	const struct hijacked_returns *hijacked = repairs->hijacked;
	size_t at = 1;

	for (size_t i = 0; i < repairs->hijacked_count; i++) {
		if (!is_pending(hijacked, i))
			continue;
		while (at < count && !is_trampoline(hijacked, addresses[at]))
			at++;
		if (at < count)
			addresses[at++] = hijacked->returns[i].address;
	}
}

/* On x86 a return address lies at the entry's stack pointer; elsewhere it is saved below it. */
static void restore_in_copy(const struct repairs *repairs, u64 *words, size_t count)
{
	const struct hijacked_returns *hijacked = repairs->hijacked;

	for (size_t i = 0; i < repairs->hijacked_count; i++) {
		u64 top = (hijacked->returns[i].stack_pointer - hijacked->stack_pointer) /
			  sizeof(u64);

		if (!is_pending(hijacked, i) || top >= count)
			continue;
		while (top && !is_trampoline(hijacked, words[top]))
			top--;
		if (is_trampoline(hijacked, words[top]))
			words[top] = hijacked->returns[i].address;
	}
}

/* A function without its frame hides its caller from the chain of frame pointers. */
static void insert_caller(u64 caller, struct frames *frames, struct frame_store *store)
{
	if (!frames->count || (frames->count > 1 && frames->addresses[1] == caller))
		return;
	store->addresses[0] = frames->addresses[0];
	store->addresses[1] = caller;
	memcpy(store->addresses + 2, frames->addresses + 1, (frames->count - 1) * sizeof(u64));
	*frames = (struct frames){store->addresses, frames->count + 1};
}

static void decode_trailers(const u8 *at, const u8 *end, struct frame_store *store,
			    struct sample *sample)
{
	struct repairs repairs = {};

	for (const struct trailer *trailer; at < end; at += sizeof(*trailer) + trailer->size) {
		trailer = (const struct trailer *)at;
		decode_trailer(trailer, sample, &repairs);
	}
	if (repairs.caller)
		insert_caller(repairs.caller, &sample->user_frames, store);
	if (repairs.hijacked) {
		restore_in_chain(&repairs, (u64 *)sample->user_frames.addresses,
				 sample->user_frames.count);
		restore_in_registers(&repairs, (u64 *)sample->user.registers);
		restore_in_copy(&repairs, (u64 *)sample->user.stack.data,
				sample->user.stack.size / sizeof(u64));
	}
	if (!sample->ip && sample->kernel_frames.count)
		sample->ip = sample->kernel_frames.addresses[0];
}

void record_decode(struct record *record, const struct stream *stream, struct frame_store *store,
		   struct sample *sample)
{
	const u8 *trailers = record->payload + ROUND_UP(record->payload_size, 8);
	const u8 *end = (const u8 *)record + record->size;

	sample->ip = record->ip;
	sample->period = stream->period;
	if (stream->format)
		sample->raw = (struct bytes){(const u8 *)&record->ip,
					     FORMAT_PREFIX + record->payload_size};
	if (trailers < end)
		decode_trailers(trailers, end, store, sample);
	sample->in_kernel = (s64)sample->ip <= 0;
}
