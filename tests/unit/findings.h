/* For the tests that go from a scene to the words of its finding. */
#pragma once

#include "output/report/finding.h"
#include "scene.h"
#include "unit.h"

#define MS MILLISECOND
#define SCENE SCOPED(scene_deinit) struct scene

static inline void assert_prose(struct buffer *prose, const char *words)
{
	SCOPED(buffer_deinit) struct buffer text = {};

	prose_render(&text, buffer_text(prose), &(struct prose_style){"", ""});
	assert_contains(buffer_text(&text), words);
}

static inline void assert_finding(const struct study *study, size_t suspects, const char *words)
{
	SCOPED(buffer_deinit) struct buffer prose = {};

	finding_add_study(&prose, study);
	assert_prose(&prose, words);
	assert_int_equal(study->suspects.count, suspects);
}
