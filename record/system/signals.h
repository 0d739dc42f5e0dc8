/* Turns the signals that end a run into reads from a descriptor, so that no handler is needed. */
#pragma once

#include <signal.h>

#include "format/base/error.h"

#define SIGNALS_CHANGED 3

struct signals {
	int fd; /* readable while a signal is waiting */
	sigset_t old_mask;
	struct sigaction old_actions[SIGNALS_CHANGED];
};

struct stop_request {
	int signal;	    /* 0: none */
	bool dump;	    /* SIGUSR1 came, with or without a signal to stop */
	bool continued;	    /* SIGCONT came, so the recorder may have been stopped */
	bool from_terminal; /* then the command has had it too */
};

int signals_init(struct signals *signals, struct error *err);
/* Puts back what the recorder inherited. For the command, before exec. */
void signals_restore(const struct signals *signals);
/* Takes every waiting signal, SIGCHLD included, and returns the last that asks us to stop. */
struct stop_request signals_take(const struct signals *signals);
/* The name of a signal that asks us to stop, such as "SIGINT". */
const char *signals_name(int signal);
