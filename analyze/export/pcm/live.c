/* The recorder writes its log into a pipe, which becomes this process's standard input. */
#include "analyze/export/pcm/live.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "analyze/base/launcher.h"
#include "analyze/base/staged_file.h"
#include "analyze/engine/analysis.h"
#include "analyze/export/pcm/sink.h"
#include "analyze/input/guard.h"
#include "format/base/text.h"

struct session {
	const struct pcm_live *live;
	pid_t recorder_pid;
	uint64_t rounds_done;
};

/* As in pcm-raw, "-" is an ordinary file name here. */
static int guard(const char *path, struct error *err)
{
	return path ? guard_recordings(strcmp(path, "-") == 0 ? "./-" : path, err) : 0;
}

static int redirect(const char *path, int first_fd, int last_fd, struct error *err)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	for (int to = first_fd; to <= last_fd; to++)
		if (fd < 0 || dup2(fd, to) < 0)
			return output_cannot_write(path, errno, err);
	return 0;
}

static bool round_done(void *context)
{
	struct session *s = context;

	if (++s->rounds_done != s->live->rounds)
		return true;
	if (!s->live->program)
		kill(s->recorder_pid, SIGTERM);
	return false;
}

/* Prints the log that arrives on standard input. */
static int print_samples(struct session *s, struct error *err)
{
	struct pollfd log = { .fd = STDIN_FILENO, .events = POLLIN };
	struct run_outcome outcome;

	if (poll(&log, 1, -1) < 0 || !(log.revents & POLLIN))
		return error_set(
			err,
			"nothing was recorded; act on the recorder's message, or try fenceline-record --check");
	/* Only now, so that a mistake in an event does not cost an earlier table. */
	if (s->live->table_path &&
	    redirect(s->live->table_path, STDOUT_FILENO, STDOUT_FILENO, err) < 0)
		return -1;

	char name[] = "standard input";
	struct input_file file = { name, "-", .size = UNKNOWN };
	AUTO_INPUT struct input *input = input_open((struct input_file *[]){ &file }, 1, err);
	AUTO(pcm_sink_deinit) struct pcm_sink pcm;

	pcm_sink_init(&pcm, s->live->layout, stdout);
	pcm.round_done = round_done;
	pcm.context = s;
	if (!input ||
	    analysis_run_input(input, &(struct run_options){ 0 }, &pcm.sink, &outcome, err) < 0)
		return -1;
	return outcome.damaged
		       ? error_set(
				 err,
				 "the recorder ended early, so the last samples may be missing; run it again")
		       : 0;
}

static int follow_recorder(struct session *s, struct error *err)
{
	char **program = s->live->program;
	int wait_status = 0;

	/* Ctrl-C ends the recorder, whose last sample is still to be printed. */
	signal(SIGINT, SIG_IGN);

	int status = print_samples(s, err);

	if (status < 0)
		kill(s->recorder_pid, SIGTERM);
	close(STDIN_FILENO);
	waitpid(s->recorder_pid, &wait_status, 0);

	int exit_status = program && WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0;

	if (status < 0 && (exit_status == 126 || exit_status == 127))
		return error_set(err, "nothing was counted, since %s could not be run", program[0]);
	if (status == 0 && exit_status)
		text_message("%s ended with exit status %d", program[0], exit_status);
	return status;
}

/* The recorder does not take over the process, because its statuses are not those of fenceline. */
static int copy_text(const struct session *s, struct error *err)
{
	int wait_status = 0;

	for (int c; (c = getchar()) != EOF;)
		putchar(c);
	if (waitpid(s->recorder_pid, &wait_status, 0) < 0 || wait_status)
		return error_set(err,
				 "the events could not be shown; act on the recorder's message");
	return 0;
}

int pcm_live_execute(const struct pcm_live *live, struct error *err)
{
	struct session s = { .live = live };
	char **argv = (char **)live->recorder.items;

	if (guard(live->table_path, err) < 0 || guard(live->all_output_path, err) < 0 ||
	    (live->all_output_path &&
	     redirect(live->all_output_path, STDOUT_FILENO, STDERR_FILENO, err) < 0) ||
	    (live->silent && redirect("/dev/null", STDERR_FILENO, STDERR_FILENO, err) < 0))
		return -1;
	if (recorder_pipe_to_stdin(argv, &s.recorder_pid, err) < 0)
		return -1;
	return live->only_prints ? copy_text(&s, err) : follow_recorder(&s, err);
}
