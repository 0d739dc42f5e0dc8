/* The options that keep markers from an instance, in a tree of plain files shaped like tracefs. */
#include <fcntl.h>
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "format/base/file.h"
#include "record/trace/markers.h"

struct tree {
	char path[32];
	int top, ours;
};

static void put(int dir, const char *file, const char *text)
{
	AUTO_CLOSE int fd = openat(dir, file, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	assert_int_equal(write(fd, text, 1), 1);
}

/* Creates or changes an instance, and returns its directory. */
static int set_instance(int top, const char *path, const char *copies, const char *on)
{
	mkdirat(top, path, 0700);

	int dir = openat(top, path, O_RDONLY | O_DIRECTORY);

	mkdirat(dir, "options", 0700);
	put(dir, "options/markers", "1");
	put(dir, MARKERS_COPY_OPTION, copies);
	put(dir, "tracing_on", on);
	return dir;
}

static int make_tree(void **state)
{
	struct tree *t = *state = test_malloc(sizeof(*t));

	*t = (struct tree){ .path = "/tmp/fenceline-test-XXXXXX" };
	t->top = set_instance(AT_FDCWD, mkdtemp(t->path), "1", "1");
	mkdirat(t->top, "instances", 0700);
	t->ours = set_instance(t->top, "instances/ours", "1", "1");
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static int remove_tree(void **state)
{
	struct tree *t = *state;
	int result = nftw(t->path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

	close(t->top);
	close(t->ours);
	test_free(t);
	return result;
}

static void only_the_markers_option_refuses(void **state)
{
	const struct tree *t = *state;

	assert_null(markers_refusal(t->ours));
	assert_null(markers_warning(t->ours));
	put(t->top, "tracing_on", "0");
	assert_null(markers_refusal(t->ours));
	assert_non_null(strstr(markers_warning(t->ours), "tracing_on"));
	put(t->top, MARKERS_COPY_OPTION, "0");
	assert_null(markers_warning(t->ours));
	put(t->top, "options/markers", "0");
	assert_non_null(strstr(markers_refusal(t->ours), "options/markers"));
}

static void only_a_later_copier_that_is_stopped_blocks(void **state)
{
	const struct tree *t = *state;
	AUTO_BUFFER struct buffer earlier = { 0 };
	AUTO_BUFFER struct buffer blocker = { 0 };

	close(set_instance(t->top, "instances/other-earlier", "1", "0"));
	markers_list_copiers(t->ours, &earlier);
	put(t->top, "tracing_on", "0");
	close(set_instance(t->top, "instances/running", "1", "1"));
	close(set_instance(t->top, "instances/uninterested", "0", "0"));
	assert_false(markers_find_blocker(t->ours, buffer_string(&earlier), &blocker));
	close(set_instance(t->top, "instances/other", "1", "0"));
	assert_true(markers_find_blocker(t->ours, buffer_string(&earlier), &blocker));
	assert_string_equal(buffer_string(&blocker), "other");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(only_the_markers_option_refuses, make_tree,
						remove_tree),
		cmocka_unit_test_setup_teardown(only_a_later_copier_that_is_stopped_blocks,
						make_tree, remove_tree),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
