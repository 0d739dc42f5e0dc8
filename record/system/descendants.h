/*
 * The processes that descend from the command. The recorder is a subreaper, so one that loses its
 * parent becomes the recorder's child, whatever session it has moved to. While any descendant runs,
 * one of the recorder's children therefore does.
 *
 * The recorder has other children too: its helpers, and any that it inherited across exec, such as
 * the reader of a shell's >(...). All of those exist before the command runs, which tells them
 * apart. Ids are the ones that kill() takes.
 */
#pragma once

#include "record/system/processes.h"

struct descendants {
	DIR *proc; /* NULL if /proc does not show the recorder; then none is ever found */
	struct pid_space ids;
	tid_list unrelated; /* children that do not descend from the command */
};

struct descendant {
	pid_t pid;
	char name[16];
};

typedef ARRAY(struct descendant) descendant_list;

/* Call this once every helper has started, and before @command runs. It counts as a descendant. */
int descendants_init(struct descendants *d, pid_t command, struct error *err);
void descendants_deinit(struct descendants *d);

/* The pid of a child that has ended, which is left unreaped; or 0. @pid is 0 for any child. */
pid_t child_peek_ended(pid_t pid);
/* Call this just before reaping @child. False if it is no descendant. */
bool descendants_take(struct descendants *d, pid_t child, struct descendant *ret);
/* Cheap enough to ask at every SIGCHLD. */
bool descendants_remain(struct descendants *d);
/* Those that run, parents first. This reads all of /proc. The caller frees the items. */
descendant_list descendants_list(struct descendants *d);
