/* What a recording says about the machine that made it. */
#pragma once

#include "event/recording.h"

/* Fills in the host, the command line and the program's version. */
void host_describe(struct recording *recording);
