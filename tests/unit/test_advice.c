/* The advice for a made-up chain of waits. */
#include "findings.h"

#include "output/report/story.h"

#define FUTEX ">k:do_futex>k:futex_wait>k:schedule"
#define MUTEX "main>handle>c:pthread_mutex_lock" FUTEX
#define FUTURE "main>handle>c:pthread_cond_wait" FUTEX
#define NAP "c:nanosleep>k:hrtimer_nanosleep>k:schedule"
#define STALL (20 * MS)

/* What goes on during one stall. Returns who ends that. */
typedef struct holder activity(struct scene *scene);

static struct holder helper_waits(struct scene *scene, const char *path, struct holder holder)
{
	struct track *helper = scene_thread(scene, 20, "helper");

	track_add_wait(helper, (struct wait){scene_ahead(scene, STALL), STATE_BLOCKED,
					     scene_stack(scene, path), holder});
	return scene_holder(scene, helper, "c:start_thread");
}

static struct holder computing(struct scene *scene)
{
	struct track *pool = scene_thread(scene, 21, "pool");

	scene_sample(scene, pool, "work>resize", STALL);
	return scene_holder(scene, pool, "work");
}

static struct holder sleeping(struct scene *scene)
{
	return helper_waits(scene, "c:clone3>c:start_thread>std::thread::sleep>" NAP, timer);
}

static struct holder passing_on(struct scene *scene)
{
	return helper_waits(scene, "relay>c:read>k:eventfd_read>k:schedule", computing(scene));
}

static struct holder timing_out(struct scene *scene)
{
	return timer;
}

static void assert_advice(const char *wait, activity *meanwhile, const char *words)
{
	SCENE scene = scene_start(true);

	for (int i = 0; i < 100; i++) {
		scene.now += 20 * MICROSECOND;
		scene_window(&scene, GROUP_BASELINE);
	}
	for (int i = 0; i < 10; i++) {
		scene_wait(&scene, STATE_BLOCKED, wait, STALL, meanwhile(&scene));
		scene_window(&scene, GROUP_SLOW);
	}

	const struct study *study = scene_study(&scene);
	SCOPED(buffer_deinit) struct buffer prose = {};

	assert_int_equal(study->suspects.count, 1);
	story_add_suspect(&prose, &scene.analysis->lexicon, study->suspects.items);
	advice_add(&prose, scene.analysis, study->suspects.items);
	assert_prose(&prose, words);
}

TEST(only_a_lock_is_advised_on_as_one)
{
	assert_advice(MUTEX, computing, "Hold the lock only briefly");
	assert_advice(FUTURE, computing, "Speed up, and keep outside any lock, the work in resize");
	assert_advice(MUTEX, sleeping, "Release the lock before sleeping");
	assert_advice(FUTURE, sleeping, "Shorten or remove the sleep, and hold no lock");
}

TEST(advice_goes_past_a_wait_of_no_known_kind)
{
	assert_advice(FUTURE, passing_on, "the work in resize");
}

TEST(a_timeout_is_no_mere_sleep)
{
	assert_advice(FUTURE, timing_out, "If that is a timeout");
	assert_advice("main>handle>" NAP, timing_out, "Shorten or remove the sleep;");
	assert_advice("main>c:epoll_wait>k:ep_poll>k:schedule", timing_out, "a rate limit");
}

TEST(a_wait_is_not_placed_in_what_starts_every_thread)
{
	assert_advice(MUTEX, sleeping, "waiting in nanosleep under std::thread::sleep");
}

static void assert_advice_for_name(const char *object, const char *words)
{
	SCOPED(buffer_deinit) struct buffer prose = {};

	advice_add_for_name(&prose, &(struct function){"[code]", object});
	assert_prose(&prose, words);
}

TEST(generated_code_has_no_package_of_symbols)
{
	assert_advice_for_name("/usr/sbin/nginx", "-dbgsym");
	assert_advice_for_name("//anon", "perf map");
	assert_advice_for_name("/memfd:doublemapper (deleted)", "perf map");
}

RUN_TESTS(cmocka_unit_test(generated_code_has_no_package_of_symbols),
	  cmocka_unit_test(only_a_lock_is_advised_on_as_one),
	  cmocka_unit_test(advice_goes_past_a_wait_of_no_known_kind),
	  cmocka_unit_test(a_timeout_is_no_mere_sleep),
	  cmocka_unit_test(a_wait_is_not_placed_in_what_starts_every_thread))
