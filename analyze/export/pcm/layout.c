/* Parses pcm-raw's layout flags. */
#include "analyze/export/pcm/layout.h"

bool pcm_layout_set(struct pcm_layout *layout, struct bytes flag)
{
	if (bytes_is(flag, "tr"))
		layout->transposed = true;
	else if (bytes_is(flag, "ext"))
		layout->extended = true;
	else if (bytes_is(flag, "single-header"))
		layout->single_header = true;
	else if (bytes_is(flag, "s"))
		layout->separators = true;
	else if (bytes_is(flag, "json"))
		layout->json = true;
	else if (bytes_is(flag, "tab"))
		layout->tabs = true;
	else if (bytes_is(flag, "l"))
		layout->tabs = layout->group_digits = true;
	else if (bytes_is(flag, "edp"))
		layout->transposed = layout->separators = true;
	else
		return false;
	return true;
}
