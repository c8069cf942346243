/* Numbers, durations and sizes as people type and read them. Bad input is a usage error. */
#pragma once

#include "base/error.h"

/* Decimal, or hexadecimal after 0x. */
struct error *parse_number(const char *text, u64 *number);
/* "500us", "1.5s", "5 MS", "5µs", "2min"; only 0 may lack a unit. */
struct error *parse_duration(const char *text, u64 *nanoseconds);
/* "64M", "1.5 GiB", "512B", in powers of 1024; only 0 may lack a unit. */
struct error *parse_size(const char *text, u64 *bytes);

/* Returned by value, so that `show_size(n).text` can be an argument of printf. */
struct shown {
	char text[32];
};

struct shown show_count(u64 count);	     /* "1,234,567" */
struct shown show_duration(u64 nanoseconds); /* "1.25 ms" */
struct shown show_size(u64 bytes);	     /* "1.25 MiB" */
