/* What record, trace and stat share: their options, and the steps around a capture. */
#pragma once

#include "capture/capture.h"
#include "cli/options.h"

/* The target of each of these is a struct request. */
extern const struct option event_options[];
extern const struct option scope_options[];
extern const struct option sampling_options[];
extern const struct option scriptlet_options[];
extern const struct option syscall_options[];
extern const struct option window_options[];
extern const struct option retention_options[];

struct live {
	struct kernel *kernel;
	struct plan *plan;
	struct capture *capture;
};

/* Plans REQUEST for COMMAND and attaches it. Release LIVE with SCOPED(live_deinit) in any case. */
struct error *live_init(struct live *live, struct request *request, enum mode mode, char **command);
void live_deinit(struct live *live);

/* Runs to the end, and gives the command's exit status. */
struct error *live_run(struct live *live, struct sink *sink, int *status);

/* Prints the streams' counts under HEADLINE, unless that is NULL; then losses and remarks. */
void live_print_summary(const struct live *live, const char *headline);
