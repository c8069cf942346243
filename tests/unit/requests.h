/* For scenes whose windows are requests, served by an event loop. */
#pragma once

#include "findings.h"

#define POLL "main>c:epoll_wait>k:do_epoll_wait>k:ep_poll>k:schedule"

static const struct holder network = {true, CAUSE_INTERRUPT, .interrupt = NETWORK_NAME};

/* Makes a request of all since the last one. It was read once it had been QUEUED for so long. */
static inline struct kept_window *add_request(struct scene *scene, enum window_group group,
					      u64 queued)
{
	struct kept_window *window = scene_window(scene, group);

	window->binding = BOUND_TO_CONNECTION;
	window->protocol = "http";
	window->peer = window->traceparent = "";
	window->queued = queued;
	return window;
}

static inline struct scene scene_with_baseline(void)
{
	struct scene scene = scene_start(true);

	for (int i = 0; i < 100; i++) {
		scene.now += 20 * MICROSECOND;
		add_request(&scene, GROUP_BASELINE, 0);
	}
	return scene;
}
