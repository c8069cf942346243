/* The JSON report on a suspect's chain, and on a window's path. */
#include "output/report/json.h"
#include "output/report/story.h"

static void add_place(struct json_report *writer, const struct chain_step *step)
{
	if (step->function == NO_FUNCTION)
		return;

	const char *file = lexicon_function(writer->lexicon, step->function)->source;
	u32 line = lexicon_line(writer->lexicon, step->span.stack, step->function);

	if (*file)
		json_string(&writer->json, "file", file);
	if (*file && line)
		json_unsigned(&writer->json, "line", line);
}

static void add_socket(struct json *json, const struct kept_socket_wait *socket)
{
	json_string(json, "address", socket->address);
	json_unsigned(json, "port", socket->port);
	if (socket->peer_pid) {
		json_string(json, "comm", socket->peer_comm);
		json_unsigned(json, "pid", socket->peer_pid);
	}
	if (socket->kind != WAIT_IDLE)
		return;

	AUTO_FREE char *peer = socket->port ? xasprintf("%s:%u", socket->address, socket->port)
					    : xstrdup(socket->address);

	json_string(json, "label", socket->label);
	json_string(json, "peer", peer);
}

static void add_note(struct json *json, const struct kept_note *note)
{
	if (note->kind == NOTE_FILE) {
		json_string(json, "file", note->name);
		json_string(json, "device", note->place);
		return;
	}
	json_string(json, "cgroup", note->place);
	json_unsigned(json, note->kind == NOTE_QUOTA ? "quota_ns" : "limit", note->amount);
	if (note->kind == NOTE_QUOTA)
		json_unsigned(json, "period_ns", note->period);
}

static void add_task(struct json_report *writer, const struct holder *holder)
{
	bool is_named = holder->is_known && (holder->kind == CAUSE_TASK || holder->cgroup);
	const struct named_thread *thread =
		is_named ? lexicon_thread(writer->lexicon, holder->thread) : NULL;

	json_string(&writer->json, "comm",
		    thread			 ? thread->comm
		    : holder->kind == CAUSE_IDLE ? "[idle]"
						 : NULL);
	json_unsigned(&writer->json, "pid", thread ? thread->pid : 0);
	if (holder->cgroup && *holder->cgroup)
		json_string(&writer->json, "cgroup", holder->cgroup);
}

static void add_holders(struct json_report *writer, const struct chain_step *step)
{
	json_begin_array(&writer->json, "holders");
	for (size_t i = 0; i < STEP_SHARES && step->holders[i].share > 0; i++) {
		json_begin_object(&writer->json, NULL);
		add_task(writer, &step->holders[i].holder);
		json_double(&writer->json, "share", step->holders[i].share);
		json_end_object(&writer->json);
	}
	json_end_array(&writer->json);
}

static void add_detail(struct json_report *writer, const struct chain_step *step)
{
	const struct span *span = &step->span;
	struct json *json = &writer->json;

	json_begin_object(json, "detail");
	if (span->mechanism == MECHANISM_QUEUE) {
		json_begin_array(json, "ahead");
		for (size_t i = 0; i < STEP_SHARES && step->ahead[i].label; i++)
			json_string(json, NULL, step->ahead[i].label);
		json_end_array(json);
	} else if (span->socket) {
		add_socket(json, span->socket);
	} else if (span->mechanism == MECHANISM_CODE) {
		add_place(writer, step);
	} else if (span->mechanism == MECHANISM_CPU_CONTENTION) {
		add_holders(writer, step);
	} else if (mechanisms[span->mechanism].has_holder && step->holder.is_known &&
		   (step->holder.kind == CAUSE_TASK || step->holder.cgroup)) {
		add_task(writer, &step->holder);
	}
	if (span->note && !span->socket)
		add_note(json, span->note);
	if (span->mechanism == MECHANISM_DISK)
		json_string(json, "operation", span->sign->what);
	if (step->is_retried)
		json_bool(json, "retried", true);
	json_end_object(json);
}

static void add_step_members(struct json_report *writer, const struct chain_step *step)
{
	json_string(&writer->json, "mechanism", mechanisms[step->span.mechanism].name);
	json_unsigned(&writer->json, "time_ns", step->time);
	json_report_add_thread(writer, step->span.track->thread);
	json_report_add_function(writer, "function", step->function);
	json_report_add_stack(writer, "stack", step->span.stack);
	add_detail(writer, step);
	if (writer->index) {
		story_add_step(&writer->prose, writer->lexicon, step);
		json_report_say(writer, "summary");
	}
}

void json_report_add_chain(struct json_report *writer, const struct step_chain *chain)
{
	json_begin_array(&writer->json, "chain");
	for (size_t i = 0; i < chain->count; i++) {
		json_begin_object(&writer->json, NULL);
		add_step_members(writer, &chain->steps[i]);
		json_end_object(&writer->json);
	}
	json_end_array(&writer->json);
}

void json_report_add_path(struct json_report *writer, const struct kept_window *window,
			  size_t parts)
{
	const struct analysis *analysis = writer->report->analysis;
	SCOPED(vector_deinit) span_vector spans = spans_of_window(analysis, window, parts);

	json_begin_array(&writer->json, "path");
	vector_each(span, &spans) {
		struct chain_step step = {*span, span->time, span_function(analysis, span)};

		if (span->wait) {
			step.holder = step.holders[0].holder = span->wait->holder;
			step.holders[0].share = 1;
		}
		json_begin_object(&writer->json, NULL);
		json_unsigned(&writer->json, "at_ns", span->range.start - window->range.start);
		add_step_members(writer, &step);
		json_string(&writer->json, "kind", state_names[span->state]);
		json_bool(&writer->json, "queued", span->is_queued);
		json_end_object(&writer->json);
	}
	json_end_array(&writer->json);
}
