/* The user registers that a record copies: members of struct pt_regs, in perf's order. */
#pragma once

#if defined(__x86_64__)

#define USER_REGISTERS_MASK 0xff0fffULL
#define USER_REGISTERS_COUNT 20
#define USER_REGISTER_SP 7
#define USER_REGISTER_CS 10
#define USER_CS_32_BIT 0x23
#define USER_ADDRESS_MASK (~0ULL)
#define HAS_LINK_REGISTER 0

#define PT_REGS_IP "ip"
#define PT_REGS_LAST "ss"
#define PT_REGS_SP "sp"
#define TASK_THREAD_POINTER "thread.fsbase"

#elif defined(__aarch64__)

#define USER_REGISTERS_MASK 0x1ffffffffULL
#define USER_REGISTERS_COUNT 33
#define USER_REGISTER_LR 30
#define USER_REGISTER_SP 31
#define USER_ADDRESS_MASK ((1ULL << 48) - 1) /* the other bits may be a signature */
#define HAS_LINK_REGISTER 1

#define PT_REGS_IP "pc"
#define PT_REGS_LAST "pstate"
#define PT_REGS_SP "sp"
#define TASK_THREAD_POINTER "thread.uw.tp_value"

#else
#error "weir runs on x86-64 and aarch64"
#endif
