/* What a made-up request may be blamed on: the cases that real servers show only by chance. */
#include "requests.h"

static const struct study *study_one_computing(struct scene *scene, u64 time)
{
	scene_run(scene, "main>handle>resize", time);
	add_request(scene, GROUP_SLOW, 0);
	return scene_study(scene);
}

TEST(a_lone_request_is_blamed_on_a_function_from_three_samples_on)
{
	SCENE two = scene_with_baseline();
	SCENE three = scene_with_baseline();

	assert_finding(study_one_computing(&two, 2 * TICK), 0, "too few samples");
	assert_finding(study_one_computing(&three, 3 * TICK), 0, "running resize");
}

static const struct study *study_polling(struct scene *scene, u64 queued)
{
	for (int i = 0; i < 10; i++) {
		scene_wait(scene, STATE_BLOCKED, POLL, 5 * MS, network);
		scene->now += 20 * MICROSECOND;
		add_request(scene, GROUP_SLOW, queued);
	}
	return scene_study(scene);
}

TEST(a_request_that_has_arrived_does_not_wait_for_the_network)
{
	SCENE unread = scene_with_baseline();
	SCENE read = scene_with_baseline();

	assert_finding(study_polling(&unread, 5 * MS), 1, "idle and not yet woken for it");
	assert_finding(study_polling(&read, 0), 1, "for the network");
}

static const struct study *study_queues(struct scene *scene, u64 queued)
{
	for (int i = 0; i < 10; i++) {
		for (u64 end = scene->now + queued, task = 0; scene->now < end; task++) {
			AUTO_FREE char *stack = xasprintf("task%d_%llu", i, task);

			scene_run(scene, stack, TICK);
		}
		add_request(scene, GROUP_SLOW, queued);
	}
	return scene_study(scene);
}

TEST(a_queue_that_nothing_explains_is_a_cause_only_beyond_jitter)
{
	SCENE brief = scene_with_baseline();
	SCENE lasting = scene_with_baseline();

	assert_finding(study_queues(&brief, 3 * MS / 2), 0, "No cause stands out");
	assert_finding(study_queues(&lasting, 5 * MS), 1, "queued, for no single reason");
}

TEST(a_queue_is_behind_other_requests_where_those_were_read)
{
	SCENE scene = scene_with_baseline();

	for (u64 burst = scene.now, ahead = 1; ahead <= 30; ahead++) {
		scene_run(&scene, "main>handle", MS);
		scene.begun = burst;
		add_request(&scene, GROUP_SLOW, scene.now - MS - burst);
	}
	assert_finding(scene_study(&scene), 1, "queued behind other requests");
}

TEST(a_call_is_followed_though_only_the_process_that_answered_is_known)
{
	SCENE scene = scene_with_baseline();
	struct track *caller = scene_worker(&scene), *callee = scene_thread(&scene, 20, "cache");

	for (int i = 0; i < 10; i++) {
		struct index_range call = scene_ahead(&scene, 20 * MS);

		scene_sample(&scene, callee, "main>serve>scan", 20 * MS);
		vector_push(&callee->windows,
			    {call, .name = "served", .label = "KEYS", .thread = callee->thread,
			     .track = callee, .end_tid = 20, .keying = KEYED_BY_VALUE,
			     .binding = BOUND_TO_CONNECTION, .port = 6379});
		vector_push(&caller->sockets, {call, call.end, .kind = WAIT_CALL, .track = caller,
					       "::1", "cache", "", .port = 6379, .peer_pid = 1});
		scene.now = call.end;
		add_request(&scene, GROUP_SLOW, 0)->after = call.end;
	}
	assert_finding(scene_study(&scene), 1, "which was serving KEYS and was in scan");
}

TEST(a_server_that_polls_for_its_child_is_not_idle)
{
	SCENE scene = scene_with_baseline();

	for (u32 pid = 30; pid < 40; pid++) {
		struct track *child = scene_thread(&scene, pid, "convert");

		child->thread = lexicon_add_thread(&scene.analysis->lexicon, pid, pid, "convert");
		child->parent = WORKER;
		child->born = scene.now;
		scene_sample(&scene, child, "main>resize", 20 * MS);
		scene_wait(&scene, STATE_BLOCKED, POLL, 20 * MS,
			   scene_holder(&scene, child, "main"));
		scene.now += 20 * MICROSECOND;
		add_request(&scene, GROUP_SLOW, 20 * MS + 10 * MICROSECOND);
	}
	assert_finding(scene_study(&scene), 1, "the server was waiting for a child process");
}

RUN_TESTS(cmocka_unit_test(a_server_that_polls_for_its_child_is_not_idle),
	  cmocka_unit_test(a_lone_request_is_blamed_on_a_function_from_three_samples_on),
	  cmocka_unit_test(a_request_that_has_arrived_does_not_wait_for_the_network),
	  cmocka_unit_test(a_queue_that_nothing_explains_is_a_cause_only_beyond_jitter),
	  cmocka_unit_test(a_queue_is_behind_other_requests_where_those_were_read),
	  cmocka_unit_test(a_call_is_followed_though_only_the_process_that_answered_is_known))
