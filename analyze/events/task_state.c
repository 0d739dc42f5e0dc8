/*
 * The bits have changed their meanings several times, so the letters come from the format's own
 * `print fmt`, which lists them as { 0x00000001, "S" }, { 0x00000002, "D" } and so on. A bit above
 * all of those says that the thread was preempted, which is printed as "+".
 *
 * An input without that line is read by the table of Linux 4.14 and later, unless it names an older
 * release. Those report one bit at most, and none above 0x100, so any other value is older too.
 */
#include "analyze/events/task_state.h"

#include "format/base/units.h"

#define PREEMPTED_SINCE_4_14 0x100

static const struct task_states since_4_14 = { .letters = "SDTtXZPI" };
static const struct task_states before_4_14 = { .letters = "SDTtZXxKWPN" };

void task_states_learn(struct task_states *states, struct bytes format)
{
	if (!bytes_is(bytes_trim(bytes_split(&format, '\n')), "name: sched_switch"))
		return;
	for (bytes_split(&format, '{'); format.size;) {
		struct bytes entry = bytes_split(&format, '{');
		struct bytes number = bytes_trim(bytes_split(&entry, ','));
		uint64_t bit;

		bytes_split(&entry, '"');

		struct bytes letter = bytes_split(&entry, '"');
		if (units_parse_u64(number, &bit) && __builtin_popcountll(bit) == 1 &&
		    bit >> TASK_STATE_BITS == 0 && letter.size == 1)
			states->letters[__builtin_ctzll(bit)] = letter.data[0];
	}
}

void task_states_learn_release(struct task_states *states, struct bytes release)
{
	uint64_t major, minor;

	states->is_before_4_14 = units_parse_u64(bytes_split(&release, '.'), &major) &&
				 units_parse_u64(bytes_split(&release, '.'), &minor) &&
				 (major < 4 || (major == 4 && minor < 14));
}

void task_states_append(const struct task_states *states, uint64_t bits, struct buffer *out)
{
	bool is_old = states->is_before_4_14 || bits > PREEMPTED_SINCE_4_14 || (bits & (bits - 1));
	size_t start = out->size;

	if (!states->letters[0])
		states = is_old ? &before_4_14 : &since_4_14;
	for (size_t i = 0; i < TASK_STATE_BITS; i++) {
		if (!(bits >> i & 1) || !states->letters[i])
			continue;
		buffer_printf(out, "%s%c", out->size > start ? "|" : "", states->letters[i]);
		bits &= ~((uint64_t)1 << i);
	}
	buffer_printf(out, "%s%s", out->size > start ? "" : "R", bits ? "+" : "");
}
