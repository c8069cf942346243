/* The channels of a run: those that scriptlets declare or write to, and those that -e names. */
#pragma once

#include "plan/scriptlets.h"

/* Whether an -e item is a channel: `bpf-output/name=NAME/` makes one, `bpf:NAME` adjusts one. */
bool selector_is_channel(const struct selector *selector);
struct error *channels_add_selector(struct scriptlet_plan *plan, const struct selector *selector);

struct planned_channel *channels_find(const struct scriptlet_plan *plan, const char *name);

/* Gives a channel to each declaration, and to each map that is written to and not yet wired. */
struct error *channels_add_scriptlet(struct scriptlet_plan *plan, struct scriptlet *scriptlet);
/* Applies the MAP=TYPE pairs, which may be NULL, and settles every format and term. */
struct error *channels_complete(struct scriptlet_plan *plan, const string_vector *types);

void channel_free(struct planned_channel *channel);
