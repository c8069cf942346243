/* The signals that steer a live run, and the dispositions that its command must get back. */
#pragma once

#include "base/error.h"

/* From here on SIGINT, SIGTERM and SIGHUP ask to stop, and SIGPIPE and SIGXFSZ are ignored. */
struct error *signals_catch(void);
/* Puts back what weir was given. Safe between fork and exec. */
void signals_restore(void);

/* Readable after any of those signals, SIGCHLD or SIGUSR2; an eventfd. */
int signals_descriptor(void);

/* The signal that asked to stop, or 0. It also ends the wait for a stalled reader. */
int signals_stop_request(void);
/* That signal, or else SIGTERM; 0 if it came from the terminal, which sent the command one too. */
int signals_to_end_command(void);
/* The time of each SIGUSR2 in turn, and then 0. */
u64 signals_take_trigger(void);
