# What the packaging scripts share. They run at the top of the tree, with BUILD and VERSION set.
# shellcheck shell=sh

umask 022
export LC_ALL=C TZ=UTC

fail() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# Every date in a package is that of the last commit. In an unpacked archive, the files carry it.
if [ -z "${SOURCE_DATE_EPOCH:-}" ]; then
	SOURCE_DATE_EPOCH=$({ [ -e .git ] && git log -1 --format=%ct 2>/dev/null; } ||
		stat -c %Y Makefile)
fi
export SOURCE_DATE_EPOCH
