/*
 * Looks through the programs that only start another. Steam's %command% is a chain of them, whose
 * order has changed over the years:
 *
 *	steam-launch-wrapper -- reaper SteamLaunch AppId=570 -- _v2-entry-point --verb=... --
 *		proton waitforexitandrun /games/Game.exe -windowed
 *
 * That is "Game.exe-570". The id tells apart the many games that start with launcher.exe or run.sh.
 */
#include "record/output/title.h"

#include <ctype.h>
#include <fnmatch.h>

#include "format/base/text.h"
#include "record/system/processes.h"

#define MAX_TITLE_SIZE 64

/* Where a wrapper has the program that it starts. */
enum place {
	AFTER_DASHES,
	AFTER_SETTINGS, /* after any -x, NAME=VALUE and numbers */
	AFTER_VERB,
	NEXT, /* unless that is an option, as in sh -c */
};

static const struct {
	const char *pattern;
	enum place place;
} wrappers[] = {
	{ "steam-launch-wrapper", AFTER_DASHES },
	{ "reaper", AFTER_DASHES },
	{ "*-entry-point*", AFTER_DASHES },
	{ "gamescope", AFTER_DASHES },
	{ "proton", AFTER_VERB },
	{ "env", AFTER_SETTINGS },
	{ "nice", AFTER_SETTINGS },
	{ "taskset", AFTER_SETTINGS },
	{ "setsid", AFTER_SETTINGS },
	{ "mangohud", AFTER_SETTINGS },
	{ "nohup", NEXT },
	{ "gamemoderun", NEXT },
	{ "prime-run", NEXT },
	{ "wine", NEXT },
	{ "wine64", NEXT },
	{ "sh", NEXT },
	{ "bash", NEXT },
	{ "python3", NEXT },
};

static bool is_setting(const char *word)
{
	return word[0] == '-' || word[strcspn(word, "=/")] == '=' ||
	       !word[strspn(word, "0123456789,-x")];
}

/* Returns the word after the wrapper at @words, which may be the final NULL; or NULL. */
static char *const *step(char *const *words, enum place place)
{
	char *const *next = words + 1;

	switch (place) {
	case AFTER_DASHES:
		while (*next && strcmp(*next, "--") != 0)
			next++;
		return *next ? next + 1 : NULL;
	case AFTER_SETTINGS:
		while (*next && is_setting(*next))
			next += strcmp(*next, "-u") == 0 && next[1] ? 2 : 1;
		return next;
	case AFTER_VERB:
		return *next ? next + 1 : NULL;
	case NEXT:
		break;
	}
	return *next && **next != '-' ? next : NULL;
}

static char *const *find_wrapped(char *const *words)
{
	/* Steam calls every compatibility tool with this verb. */
	if (words[1] && strcmp(words[1], "waitforexitandrun") == 0)
		return step(words, AFTER_VERB);
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++)
		if (fnmatch(wrappers[i].pattern, basename(*words), 0) == 0)
			return step(words, wrappers[i].place);
	return NULL;
}

static bool is_printable(struct bytes character)
{
	AUTO_BUFFER struct buffer shown = { 0 };

	text_append_printable(&shown, character);
	return bytes_equal(buffer_bytes(&shown), character);
}

/* The result needs no quotes in a shell, and is neither hidden nor taken for an option. */
static void append_safely(struct buffer *out, struct bytes text)
{
	size_t start = out->size;

	for (bool skipped = false; text.size && out->size - start < MAX_TITLE_SIZE;) {
		struct bytes c = { text.data, MAX(text_utf8_length(text), 1) };
		bool begun = out->size > start;
		bool safe = c.size > 1 ? is_printable(c)
				       : isalnum((unsigned char)*c.data) || *c.data == '_' ||
						 (begun && strchr("+-.", *c.data));

		if (safe && skipped && begun)
			buffer_printf(out, "_");
		if (safe)
			buffer_append(out, c.data, c.size);
		skipped = !safe;
		text = (struct bytes){ text.data + c.size, text.size - c.size };
	}
}

static void append_command(struct buffer *out, char *const *words)
{
	struct bytes app = { 0 };

	/* Whatever the user has put before %command% is passed over too. */
	for (char *const *word = words + 1; word[0] && word[1] && !app.size; word++) {
		struct bytes id = bytes_of(word[1]);

		if (strcmp(word[0], "SteamLaunch") == 0 && bytes_consume(&id, "AppId=")) {
			app = id;
			words = word - 1;
		}
	}
	for (char *const *next; (next = find_wrapped(words)) && *next;)
		words = next;
	/* Some games are started by an address, such as link2ea://launchgame/1774580. */
	append_safely(out, app.size && strstr(*words, "://")
				   ? bytes_of("steam")
				   : process_program_name(bytes_of(*words)));
	if (app.size && out->size) {
		buffer_printf(out, "-");
		append_safely(out, app);
	}
}

void title_append(struct buffer *out, const struct options *options)
{
	AUTO_BUFFER struct buffer title = { 0 };

	if (options->command)
		append_command(&title, options->command);
	else
		append_safely(&title, options->name ? bytes_of(options->name)
						    : process_program_name(options->process_name));
	buffer_printf(out, "%s", title.size ? buffer_string(&title) : "fenceline");
}
