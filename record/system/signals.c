/* Blocks signals and reads them from a signalfd. */
#include "record/system/signals.h"

#include <errno.h>
#include <sys/signalfd.h>

static const struct {
	int signal;
	sighandler_t handler;
} changed[SIGNALS_CHANGED] = {
	/* A failed write must be an error, so that the tracing instance is still removed. */
	{ SIGPIPE, SIG_IGN },
	{ SIGXFSZ, SIG_IGN },
	/* If it were ignored, the kernel would reap the command and drop its totals. */
	{ SIGCHLD, SIG_DFL },
};

static bool is_ignored(int signal)
{
	struct sigaction action;

	return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

int signals_init(struct signals *signals, struct error *err)
{
	sigset_t mask;

	sigemptyset(&mask);
	sigaddset(&mask, SIGCHLD);
	sigaddset(&mask, SIGCONT);
	sigaddset(&mask, SIGINT);
	sigaddset(&mask, SIGQUIT);
	sigaddset(&mask, SIGTERM);
	sigaddset(&mask, SIGUSR1);
	if (!is_ignored(SIGHUP)) /* nohup */
		sigaddset(&mask, SIGHUP);

	signals->fd = signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals->fd < 0)
		return error_errno(err, errno, "cannot receive signals");
	sigprocmask(SIG_BLOCK, &mask, &signals->old_mask);
	for (size_t i = 0; i < SIGNALS_CHANGED; i++) {
		struct sigaction action = { .sa_handler = changed[i].handler };

		sigaction(changed[i].signal, &action, &signals->old_actions[i]);
	}
	return 0;
}

void signals_restore(const struct signals *signals)
{
	for (size_t i = 0; i < SIGNALS_CHANGED; i++)
		sigaction(changed[i].signal, &signals->old_actions[i], NULL);
	sigprocmask(SIG_SETMASK, &signals->old_mask, NULL);
}

struct stop_request signals_take(const struct signals *signals)
{
	struct stop_request request = { 0 };
	struct signalfd_siginfo info;

	while (read(signals->fd, &info, sizeof(info)) == sizeof(info)) {
		request.dump |= info.ssi_signo == SIGUSR1;
		request.continued |= info.ssi_signo == SIGCONT;
		if (info.ssi_signo == SIGCHLD || info.ssi_signo == SIGUSR1 ||
		    info.ssi_signo == SIGCONT)
			continue;
		request.signal = (int)info.ssi_signo;
		/* A hang-up also comes from the kernel, but may reach only a session's leader. */
		request.from_terminal = info.ssi_code == SI_KERNEL && request.signal != SIGHUP;
	}
	return request;
}

const char *signals_name(int signal)
{
	switch (signal) {
	case SIGHUP:
		return "SIGHUP";
	case SIGINT:
		return "SIGINT";
	case SIGQUIT:
		return "SIGQUIT";
	default:
		return "SIGTERM";
	}
}
