/* A made-up request that awaits one thing after another, while its event loop serves others. */
#include "requests.h"

#define SHORT (2 * MS)
#define LONG (70 * MS)
#define BETWEEN (100 * MICROSECOND)

struct request {
	struct scene *scene;
	u64 overtaken, after;
};

typedef void step(struct request *request, u64 time);

/* Other requests wake the loop, each with a read of its own, until WAKER does. */
static void park(struct request *request, u64 time, struct holder waker)
{
	for (; time > SHORT; time -= SHORT) {
		scene_wait(request->scene, STATE_BLOCKED, POLL, SHORT - BETWEEN, network);
		request->overtaken = request->scene->now + BETWEEN / 2;
		request->scene->now += BETWEEN;
		request->after = 0;
	}
	scene_wait(request->scene, STATE_BLOCKED, POLL, time, waker);
	request->scene->now += BETWEEN;
}

static void nap(struct request *request, u64 time)
{
	park(request, time, timer);
	request->after = 0;
}

static void call(struct request *request, u64 time)
{
	struct track *loop = scene_worker(request->scene);
	struct index_range wait = scene_ahead(request->scene, time);

	vector_push(&loop->sockets, {wait, wait.end + BETWEEN / 2, request->after, WAIT_CALL,
				     .track = loop, "::1", "", "", .port = 5432});
	park(request, time, network);
	/* Another request is answered while even a short call lasts. */
	request->overtaken = wait.end - BETWEEN;
	request->after = wait.end + BETWEEN / 2;
}

static void spawn(struct request *request, u64 time)
{
	struct scene *scene = request->scene;
	u32 pid = 100 + scene->analysis->timeline.tracks.count;
	struct track *child = scene_thread(scene, pid, "convert");

	child->thread = lexicon_add_thread(&scene->analysis->lexicon, pid, pid, "convert");
	child->parent = WORKER;
	child->born = scene->now;
	scene_sample(scene, child, "main>resize", time);
	park(request, time, scene_holder(scene, child, "main"));
	request->after = 0;
}

static void call_after_nap(struct request *request, u64 time)
{
	nap(request, 2 * SHORT);
	call(request, time);
}

/* The child ends while the loop is awake. */
static void spawn_after_nap(struct request *request, u64 time)
{
	nap(request, 2 * SHORT);
	vector_push(&scene_worker(request->scene)->children, scene_ahead(request->scene, time));
	park(request, time, network);
}

static const struct study *study_steps(struct scene *scene, step *first, u64 first_time,
				       step *second, u64 second_time)
{
	for (int i = 0; i < 10; i++) {
		struct request request = {scene};
		u64 turned = (scene->now += BETWEEN) + SHORT;

		first(&request, first_time);
		second(&request, second_time);

		struct kept_window *window = add_request(scene, GROUP_SLOW, 0);

		window->turned = turned;
		window->overtaken = request.overtaken;
		window->after = request.after;
	}
	return scene_study(scene);
}

static void assert_cause(step *first, u64 first_time, step *second, u64 second_time,
			 const char *words)
{
	SCENE scene = scene_with_baseline();
	const struct study *study = study_steps(&scene, first, first_time, second, second_time);

	assert_finding(study, 1, words);
	assert_in_range(study->suspects.items[0].excess, LONG - SHORT, LONG + SHORT);
}

TEST(what_comes_last_is_not_blamed_for_what_came_first)
{
	assert_cause(call, LONG, nap, SHORT, "a reply from [::1]:5432");
	assert_cause(call, LONG, spawn, SHORT, "a reply from [::1]:5432");
	assert_cause(spawn, LONG, nap, SHORT, "which was in resize");
	assert_cause(spawn, LONG, call, SHORT, "which was in resize");
	assert_cause(nap, LONG, spawn, SHORT, "for a timer");
	assert_cause(nap, LONG, call, SHORT, "for a timer");
}

TEST(nor_is_what_came_first_for_what_comes_last)
{
	assert_cause(call, SHORT, nap, LONG, "for a timer");
	assert_cause(call, SHORT, spawn, LONG, "which was in resize");
	assert_cause(spawn, SHORT, nap, LONG, "for a timer");
}

TEST(a_timer_is_not_blamed_for_what_an_errand_of_unknown_owner_could_explain)
{
	SCENE called = scene_with_baseline();
	SCENE spawned = scene_with_baseline();

	assert_finding(study_steps(&called, call_after_nap, LONG, nap, SHORT), 0,
		       "inside its event loop");
	assert_finding(study_steps(&spawned, spawn_after_nap, LONG, nap, SHORT), 0,
		       "inside its event loop");
}

RUN_TESTS(cmocka_unit_test(a_timer_is_not_blamed_for_what_an_errand_of_unknown_owner_could_explain),
	  cmocka_unit_test(what_comes_last_is_not_blamed_for_what_came_first),
	  cmocka_unit_test(nor_is_what_came_first_for_what_comes_last))
