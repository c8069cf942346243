/*
 * Which events are kept. Windows, triggers and the waits inside windows each keep a stretch of time
 * for one thread or for all. Events are then asked about in time order, each after all that keeps
 * it has been learnt. Mappings, names, losses and ungated streams always stay.
 */
#pragma once

#include "plan/windows.h"

struct selection;

/* RULES is borrowed. */
struct selection *selection_new(const struct keep_rules *rules);
void selection_free(struct selection *selection);
DEFINE_AUTO(struct selection *, selection_free)

/* Says whose streams the events have from now on. */
void selection_bind(struct selection *selection, const struct recording *recording);

/*
 * Takes note of EVENT if it is a window, a trigger or part of a wait. A window comes after its
 * waits.
 */
void selection_learn(struct selection *selection, const struct event *event);
/* Keeps a window of thread TID. The waits inside it must have been learnt. */
void selection_keep(struct selection *selection, const struct window *window, u32 tid,
		    enum window_group group);
/* Keeps the part so far of a slow window that is still open, with all who may prove related. */
void selection_promise(struct selection *selection, const struct window *window, u32 tid);

/*
 * What keeps EVENT: GROUP_COUNT if nothing does, and GROUP_SLOW if it always stays. It is moved to
 * that group's stream, and an interval is shortened to the part that is kept.
 */
enum window_group selection_filter(struct selection *selection, struct event *event);
/* No event before TIME is to come. Where none come at all, promises would pile up without this. */
void selection_reach(struct selection *selection, u64 time);
