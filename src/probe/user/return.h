/*
 * Private to probe/: the returns of user functions.
 *
 * A uretprobe replaces the return address on the stack, which kills a program that throws through
 * the function, moves its stack or switches to another. Where that may happen, each return
 * instruction gets a probe of its own, which changes nothing that the program can see.
 */
#pragma once

#include "probe/signature.h"
#include "probe/user/binary.h"

/* How the stacks behave that BINARY's functions run on: a library runs on its program's. */
enum stack_kind binary_stack_kind(struct resolver *resolver, const struct binary *binary);

/* Adds the sites at which FUNCTION returns, with their values. */
struct error *probe_add_returns(struct probe *probe, const struct binary *binary,
				const struct symbol *function, const struct signature *signature,
				struct wish wish);
