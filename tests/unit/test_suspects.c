/* From made-up windows with a known cause, or none, to the finding. */
#include "findings.h"

static void do_usual_work(struct scene *scene)
{
	scene_run(scene, "main>handle>parse>copy", 600 * MICROSECOND);
	scene_run(scene, "main>handle>reply", 400 * MICROSECOND);
}

static void add_baseline(struct scene *scene)
{
	for (int i = 0; i < 100; i++) {
		do_usual_work(scene);
		scene_window(scene, GROUP_BASELINE);
	}
}

/* The baseline, then COUNT slow windows with the usual work and a STALL. */
static const struct study *study_stalls(struct scene *scene, int count,
					void (*stall)(struct scene *scene, int index))
{
	add_baseline(scene);
	for (int i = 0; i < count; i++) {
		do_usual_work(scene);
		stall(scene, i);
		scene_window(scene, GROUP_SLOW);
	}
	return scene_study(scene);
}

static void scan_keys(struct scene *scene, int index)
{
	scene_run(scene, "main>handle>keys>next_entry", 8 * MS);
	scene_run(scene, "main>handle>keys>match>c:strlen", 7 * MS);
	scene_run(scene, "main>handle>keys", 5 * MS);
}

TEST(a_function_is_named_whole_and_not_by_its_callees)
{
	SCENE scene = scene_start(true);

	assert_finding(study_stalls(&scene, 10, scan_keys), 1,
		       "The 10 slow windows took 21.0 ms on average, against a typical 1.00 ms. "
		       "20.0 ms of the difference was running keys.");
}

TEST(a_baseline_too_quick_to_be_sampled_changes_nothing)
{
	SCENE scene = scene_start(true);

	for (int i = 0; i < 105; i++) {
		scene.now += 2 * MICROSECOND;
		if (i >= 100)
			scan_keys(&scene, i);
		scene_window(&scene, i >= 100 ? GROUP_SLOW : GROUP_BASELINE);
	}
	assert_finding(scene_study(&scene), 1, "20.0 ms of the difference was running keys.");
}

static void overuse_helper(struct scene *scene, int index)
{
	scene_run(scene, "main>handle>export>copy", 20 * MS);
}

TEST(the_rare_caller_of_a_common_helper_is_named)
{
	SCENE scene = scene_start(true);

	assert_finding(study_stalls(&scene, 10, overuse_helper), 1,
		       "running export, 100% of it in copy");
}

static void alternate(struct scene *scene, int index)
{
	if (index % 3 == 0)
		scene_run(scene, "main>handle>rare>resize", 30 * MS);
	else if (index % 3 == 1)
		scene_run(scene, "main>handle>rare>collect", 20 * MS);
	else
		scene_wait(scene, STATE_BLOCKED, "main>handle>retry>c:usleep>k:schedule", 10 * MS,
			   timer);
}

TEST(causes_in_different_windows_stay_apart)
{
	SCENE scene = scene_start(true);
	const struct study *study = study_stalls(&scene, 15, alternate);

	assert_finding(study, 3,
		       "10.0 ms of the difference was running resize (30.0 ms each in 5 of them). "
		       "Another 6.67 ms was running collect (20.0 ms each in 5 of them). "
		       "Another 3.33 ms was waiting in usleep under retry, for a timer (10.0 ms");
	assert_int_equal(study->suspects.items[2].windows, 5);
}

static void do_both(struct scene *scene, int index)
{
	scene_run(scene, "main>handle>resize", 12 * MS);
	scene_run(scene, "main>handle>collect>k:asm_exc_page_fault>k:clear_page", 6 * MS);
	scene_run(scene, "main>handle>collect", 2 * MS);
}

TEST(two_causes_in_the_same_windows_are_not_put_down_to_their_caller)
{
	SCENE scene = scene_start(true);

	assert_finding(
		study_stalls(&scene, 10, do_both), 2,
		"running resize. Another 8.00 ms was running collect, 75% of it in page faults.");
}

static void vary_wildly(struct scene *scene, int index)
{
	scene_run(scene, "main>handle>resize", index ? 5 * MS : 5 * SECOND);
}

TEST(one_enormous_window_does_not_hide_the_cause)
{
	SCENE scene = scene_start(true);

	assert_finding(study_stalls(&scene, 6, vary_wildly), 1, "running resize");
}

static void rarely_scan_keys(struct scene *scene, int index)
{
	scene_run(scene, index < 6 ? "main>handle>keys>[server]" : "main>handle>reply",
		  index < 6 ? 50 * MS : TICK);
}

static void nap_or_hang(struct scene *scene, int index)
{
	scene_wait(scene, STATE_BLOCKED,
		   index ? "main>handle>c:usleep" : "main>handle>hang>c:sleep",
		   index ? 15 * MS : 3 * SECOND, timer);
}

TEST(an_outlier_with_a_cause_of_its_own_is_told_beside_the_usual_one)
{
	SCENE scene = scene_start(true);

	assert_finding(
		study_stalls(&scene, 8, nap_or_hang), 1,
		"13.1 ms of the difference was waiting in usleep under handle, for a timer. "
		"Another 375 ms was waiting in sleep under hang, for a timer (3.00 s in 1 of "
		"them). That last is too rare");
}

/* Ten slow windows in resize(), which EDIT may change, and the baseline. */
static const struct study *study_edited(struct scene *scene,
					void (*edit)(struct kept_window *window, int index))
{
	add_baseline(scene);
	for (int i = 0; i < 10; i++) {
		scene_run(scene, "main>handle>resize", (20 + i) * MS);
		edit(scene_window(scene, GROUP_SLOW), i);
	}
	return scene_study(scene);
}

static void replace_all(struct kept_window *window, int index)
{
	window->ending = ENDED_REPLACED;
}

static void hang_last(struct kept_window *window, int index)
{
	window->ending = index == 9 ? ENDED_AT_LIMIT : ENDED_COMPLETE;
}

static void leave_alone(struct kept_window *window, int index)
{
}

TEST(a_replaced_window_blames_nobody_and_a_hang_is_mentioned)
{
	SCENE replaced = scene_start(true);
	SCENE hung = scene_start(true);

	assert_finding(study_edited(&replaced, replace_all), 0, "its real end is unknown");
	assert_finding(study_edited(&hung, hang_last), 1,
		       "running resize. One more took 29.0 ms and never ended; --window-id 110 ");
}

TEST(windows_below_the_final_threshold_are_not_compared)
{
	SCENE scene = scene_start(true);

	window_set_total(scene.recording, "handle", WINDOW_THRESHOLD, 25 * MS);
	assert_finding(study_edited(&scene, leave_alone), 1, "The 5 slow windows took 27.0 ms");
}

TEST(a_window_that_another_thread_ends_is_explained_by_that_thread)
{
	SCENE scene = scene_start(true);
	struct track *taker = scene_thread(&scene, WORKER + 1, "taker");

	for (int i = 0; i < 110; i++) {
		u64 time = i < 100 ? MS : 20 * MS;

		scene_sample(&scene, taker, i < 100 ? "pool>cheap" : "pool>dear", time);
		scene_wait(&scene, STATE_BLOCKED, "main>await_client>c:read", time, timer);

		struct kept_window *window =
			scene_window(&scene, i < 100 ? GROUP_BASELINE : GROUP_SLOW);

		window->keying = KEYED_BY_VALUE;
		window->end_tid = WORKER + 1;
	}
	assert_finding(scene_study(&scene), 1,
		       "ended on another thread, taker, where the cause is sought. 20.0 ms of the "
		       "difference was running dear.");
}

TEST(what_a_thread_does_while_the_goroutine_is_parked_is_no_cause)
{
	SCENE scene = scene_start(true);

	for (int i = 0; i < 110; i++) {
		scene_run(&scene, "runtime.goexit>main.handle", MS);
		if (i >= 100)
			scene_run(&scene, "runtime.goexit>main.other", 20 * MS);

		struct kept_window *window =
			scene_window(&scene, i < 100 ? GROUP_BASELINE : GROUP_SLOW);

		window->name = "./app:main.handle";
		window->keying = KEYED_BY_VALUE;
	}
	assert_finding(scene_study(&scene), 0, "the goroutine was parked");
}

static void lock_in_rust(struct scene *scene, int index)
{
	scene_wait(scene, STATE_BLOCKED, "main>lookup><std::sync::Mutex as Lock>c:syscall", 20 * MS,
		   timer);
}

TEST(a_method_of_rusts_library_is_put_down_to_its_caller)
{
	SCENE scene = scene_start(true);

	assert_finding(study_stalls(&scene, 10, lock_in_rust), 1, " under lookup, for a timer");
}

TEST(a_few_terrible_windows_stand_out_of_many_that_are_barely_slow)
{
	SCENE scene = scene_start(true);

	window_set_total(scene.recording, "handle", WINDOW_THRESHOLD, MS + TICK);
	assert_finding(
		study_stalls(&scene, 240, rarely_scan_keys), 1,
		"and 51.0 ms at worst, against a typical 1.00 ms. 1.25 ms of the difference was "
		"running keys, 100% of it in [server] (50.0 ms each in 6 of them).");
}

static void queue_for_lock(struct scene *scene, int index)
{
	static const char lock[] = "main>handle>cache_get>c:pthread_mutex_lock>k:schedule";
	struct track *holder = scene_thread(scene, 20, "compactor");
	struct track *ahead = scene_thread(scene, 11, "worker");

	scene_sample(scene, holder, "compact>rebuild>hash", 12 * MS);
	scene->now += 12 * MS;
	scene_sample(scene, holder, "compact>rebuild>link", 8 * MS);
	scene->now -= 12 * MS;
	track_add_wait(ahead, (struct wait){scene_ahead(scene, 20 * MS), STATE_BLOCKED,
					    scene_stack(scene, lock),
					    scene_holder(scene, holder, "compact>c:unlock")});
	scene_wait(scene, STATE_BLOCKED, lock, 21 * MS,
		   scene_holder(scene, ahead, "main>c:unlock"));
}

TEST(a_queue_for_a_lock_leads_to_its_holder)
{
	SCENE scene = scene_start(true);

	assert_finding(
		study_stalls(&scene, 5, queue_for_lock), 1,
		"21.0 ms of the difference was waiting in pthread_mutex_lock under cache_get, "
		"for thread compactor, which was in rebuild under compact.");
}

static void wait_for_unseen(struct scene *scene, int index)
{
	scene_wait(scene, STATE_BLOCKED, "main>handle>fetch>k:pipe_read>k:schedule", 9 * MS,
		   scene_holder(scene, scene_thread(scene, 30, "feeder"), "feed>c:write"));
}

TEST(a_waker_without_samples_is_known_by_its_wakeup)
{
	SCENE scene = scene_start(true);

	assert_finding(
		study_stalls(&scene, 5, wait_for_unseen), 1,
		"waiting in pipe_read under fetch, for thread feeder, which ended the wait in feed.");
}

static void share_thread(struct scene *scene, int index)
{
	vector_push(&scene_worker(scene)->shared, scene_ahead(scene, 30 * MS));
	scene_run(scene, "main>other_request", 20 * MS);
	scene_wait(scene, STATE_BLOCKED, "main>c:epoll_wait", 10 * MS, timer);
}

TEST(shared_time_yields_no_suspect)
{
	SCENE scene = scene_start(true);
	const struct study *study = study_stalls(&scene, 10, share_thread);

	assert_finding(study, 0, "other windows were open on the same thread");
	assert_int_equal(study->kept.budget.shared, 300 * MS);
	assert_int_equal(study->kept.budget.in[STATE_BLOCKED], 100 * MS);
	assert_int_equal(study->kept.budget.in[STATE_ON_CPU], 210 * MS);
}

static void vanish(struct scene *scene, int index)
{
	scene->now += 20 * MS;
}

TEST(time_without_samples_is_no_functions_fault)
{
	SCENE stolen = scene_start(true);
	SCENE unrecorded = scene_start(false);

	assert_finding(study_stalls(&stolen, 20, vanish), 0, "No cause stands out");
	assert_finding(study_stalls(&unrecorded, 20, vanish), 0, "the waits were not recorded");
}

static void be_preempted(struct scene *scene, int index)
{
	scene_wait(scene, STATE_RUNNABLE, "main>handle", index * MS,
		   (struct holder){true, CAUSE_OUTSIDE});
}

TEST(a_short_wait_behind_strangers_is_jitter_and_a_long_one_a_cause)
{
	SCENE brief = scene_start(true);
	SCENE lasting = scene_start(true);

	assert_finding(study_stalls(&brief, 4, be_preempted), 0, "ordinary jitter");
	assert_finding(study_stalls(&lasting, 11, be_preempted), 1,
		       "5.00 ms of the difference was waiting for a CPU, behind a task outside");
}

TEST(one_window_is_described_but_proves_nothing)
{
	SCENE scene = scene_start(true);

	assert_finding(study_stalls(&scene, 1, scan_keys), 0,
		       "was running keys. There are too few windows to tell a cause from chance");
}

static void stall_briefly(struct scene *scene, int index)
{
	scene_run(scene, "main>handle>resize", 2 * TICK);
}

TEST(a_few_samples_prove_nothing)
{
	SCENE scene = scene_start(true);

	assert_finding(study_stalls(&scene, 2, stall_briefly), 0, "too few samples");
}

TEST(a_sleep_cut_by_a_window_keeps_its_waker)
{
	SCENE scene = scene_start(true);

	scene_wait(&scene, STATE_BLOCKED, "main>c:read", MS, (struct holder){});
	scene_wait(&scene, STATE_BLOCKED, "main>c:read", MS, timer);

	const struct track *track = scene_worker(&scene);

	assert_int_equal(track->waits.count, 1);
	assert_int_equal(range_length(track->waits.items->range), 2 * MS);
	assert_string_equal(track->waits.items->holder.interrupt, "timer");
}

TEST(a_global_window_is_shown_thread_by_thread)
{
	SCENE scene = scene_start(true);

	scene_sample(&scene, scene_thread(&scene, 20, "painter"), "paint>blend", 8 * MS);
	scene_wait(&scene, STATE_BLOCKED, "main>c:poll", 10 * MS, timer);
	scene_window(&scene, GROUP_SLOW)->keying = KEYED_GLOBALLY;

	const thread_uses *threads = &scene_study(&scene)->threads;

	assert_int_equal(threads->count, 2);
	assert_int_equal(threads->items[0].in[STATE_ON_CPU], 8 * MS);
	assert_string_equal(
		lexicon_function(&scene.analysis->lexicon, threads->items[0].function)->name,
		"blend");
	assert_int_equal(threads->items[1].in[STATE_BLOCKED], 10 * MS);
}

/* Every window is drawn from one wild mixture, so the kept ones often do look slower. */
TEST(windows_kept_at_random_convict_no_more_often_than_the_test_allows)
{
	static const char *const paths[] = {"main>a", "main>b>x", "main>b>y", "main>c", "main>d>x"};
	int tested = 0, convicted = 0;
	u64 seed = 6;

	for (int trial = 0; trial < 300; trial++) {
		SCENE scene = scene_start(true);

		for (int window = 0; window < 60; window++) {
			const char *path = paths[next_random(&seed) % ARRAY_SIZE(paths)];
			u64 time = TICK << next_random(&seed) % 7;

			if (next_random(&seed) % 2)
				scene_run(&scene, path, time);
			else
				scene_wait(&scene, STATE_BLOCKED, path, time, timer);
			scene_window(&scene, window < 8 ? GROUP_SLOW : GROUP_BASELINE);
		}

		const struct study *study = scene_study(&scene);

		tested += study->verdict != VERDICT_NOT_SLOWER;
		convicted += study->verdict == VERDICT_FOUND;
	}
	assert_in_range(tested, 50, 300);
	assert_in_range(convicted, 0, 300 * 2 * SIGNIFICANCE);
}

RUN_TESTS(cmocka_unit_test(a_function_is_named_whole_and_not_by_its_callees),
	  cmocka_unit_test(a_baseline_too_quick_to_be_sampled_changes_nothing),
	  cmocka_unit_test(the_rare_caller_of_a_common_helper_is_named),
	  cmocka_unit_test(causes_in_different_windows_stay_apart),
	  cmocka_unit_test(two_causes_in_the_same_windows_are_not_put_down_to_their_caller),
	  cmocka_unit_test(one_enormous_window_does_not_hide_the_cause),
	  cmocka_unit_test(an_outlier_with_a_cause_of_its_own_is_told_beside_the_usual_one),
	  cmocka_unit_test(a_replaced_window_blames_nobody_and_a_hang_is_mentioned),
	  cmocka_unit_test(windows_below_the_final_threshold_are_not_compared),
	  cmocka_unit_test(a_window_that_another_thread_ends_is_explained_by_that_thread),
	  cmocka_unit_test(what_a_thread_does_while_the_goroutine_is_parked_is_no_cause),
	  cmocka_unit_test(a_method_of_rusts_library_is_put_down_to_its_caller),
	  cmocka_unit_test(a_few_terrible_windows_stand_out_of_many_that_are_barely_slow),
	  cmocka_unit_test(a_queue_for_a_lock_leads_to_its_holder),
	  cmocka_unit_test(a_waker_without_samples_is_known_by_its_wakeup),
	  cmocka_unit_test(shared_time_yields_no_suspect),
	  cmocka_unit_test(time_without_samples_is_no_functions_fault),
	  cmocka_unit_test(a_short_wait_behind_strangers_is_jitter_and_a_long_one_a_cause),
	  cmocka_unit_test(one_window_is_described_but_proves_nothing),
	  cmocka_unit_test(a_few_samples_prove_nothing),
	  cmocka_unit_test(a_sleep_cut_by_a_window_keeps_its_waker),
	  cmocka_unit_test(a_global_window_is_shown_thread_by_thread),
	  cmocka_unit_test(windows_kept_at_random_convict_no_more_often_than_the_test_allows))
