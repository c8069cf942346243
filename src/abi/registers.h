/* The user registers that a record copies: members of struct pt_regs, in perf's order. */
#pragma once

#if defined(__x86_64__)

#define USER_REGISTERS_MASK 0xff0fffULL
#define USER_REGISTERS_COUNT 20
#define USER_REGISTER_SP 7
#define USER_REGISTER_CS 10
#define USER_CS_32_BIT 0x23

#define PT_REGS_IP "ip"
#define PT_REGS_LAST "ss"
#define PT_REGS_SP "sp"
#define TASK_THREAD_POINTER "thread.fsbase"

#elif defined(__aarch64__)

#define USER_REGISTERS_MASK 0x1ffffffffULL
#define USER_REGISTERS_COUNT 33
#define USER_REGISTER_LR 30
#define USER_REGISTER_SP 31

#define PT_REGS_IP "pc"
#define PT_REGS_LAST "pstate"
#define PT_REGS_SP "sp"
#define TASK_THREAD_POINTER "thread.uw.tp_value"

#else
#error "weir runs on x86-64 and aarch64"
#endif
