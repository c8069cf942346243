/* libbpf explains a failure only in its log, so the log is kept for the error that follows. */
#pragma once

#include "base/error.h"

/* Starts keeping it, and forgets what it has said so far. */
void libbpf_log_begin(void);
/* An error that says WHAT, and then libbpf's first complaint, or else the errno NUMBER. */
struct error *libbpf_log_error(int number, const char *what);
