/* Finds and reads the files that describe the machine. What cannot be read is empty. */
#include "record/system/machine.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "format/base/file.h"

struct bytes machine_read(const char *directory, const char *name, struct file_head *head)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", directory, name);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : file_read_fully(fd, head->data, sizeof(head->data));

	return bytes_trim((struct bytes){ head->data, size < 0 ? 0 : (size_t)size });
}

struct bytes machine_find_value(struct bytes text, const char *key, char separator)
{
	while (text.size) {
		struct bytes line = bytes_split(&text, '\n');

		if (bytes_is(bytes_trim(bytes_split(&line, separator)), key))
			return bytes_trim(line);
	}
	return bytes_of(NULL);
}

bool machine_glob(const char *root, const char *pattern, glob_t *ret)
{
	AUTO_BUFFER struct buffer path = { 0 };

	for (const char *c = root; *c; c++)
		buffer_printf(&path, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
	buffer_printf(&path, "%s", pattern);
	*ret = (glob_t){ 0 };
	return glob(buffer_string(&path), 0, NULL, ret) == 0;
}

/* The kernel answers uevent from memory, so a suspended GPU stays asleep. */
bool machine_read_gpu(const char *directory, struct file_head *head, struct machine_gpu *ret)
{
	struct bytes text = machine_read(directory, "uevent", head);

	ret->driver = machine_find_value(text, "DRIVER", '=');
	ret->pci_id = machine_find_value(text, "PCI_ID", '=');
	ret->pci_address = machine_find_value(text, "PCI_SLOT_NAME", '=');
	return ret->driver.size > 0;
}
