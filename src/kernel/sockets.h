/* What /proc shows of the IP sockets that some processes hold. */
#pragma once

#include "kernel/procfs.h"

struct socket_survey {
	id_vector listening; /* TCP ports */
	id_vector bound;     /* UDP ports that take datagrams from anyone */
	u64 waiting;	     /* connections to those TCP ports that are not accepted, or not read */
};

/* Of PIDS and their descendants, in the network namespace of the first that has a socket. */
void socket_survey_init(struct socket_survey *survey, const id_vector *pids);
void socket_survey_deinit(struct socket_survey *survey);
