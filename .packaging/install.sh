#!/bin/sh
# Installs or removes each part's files under $DESTDIR$PREFIX. One list serves both, and the .debs.
#
#     install.sh install|remove recorder|analyzer...
set -eu
. .packaging/common.sh

# Not every shell expands the tilde in PREFIX=~/.local.
case $PREFIX in
\~ | \~/*) PREFIX=$HOME${PREFIX#\~} ;;
esac
root=${DESTDIR:-}$PREFIX

# Debian's zsh does not look in /usr/share/zsh/site-functions.
zsh=share/zsh/site-functions
[ "$PREFIX" != /usr ] || [ ! -e /etc/debian_version ] || zsh=share/zsh/vendor-completions

# Each list has lines of: kind, source, place under the prefix.
program_files() {
	echo "program $BUILD/$1 bin/$1"
	echo "page docs/man/$1.1 share/man/man1/$1.1"
	echo "data .packaging/completions/$1.bash share/bash-completion/completions/$1"
	echo "data .packaging/completions/$1.zsh $zsh/_$1"
	echo "data .packaging/completions/$1.fish share/fish/vendor_completions.d/$1.fish"
}

# The manifests stay out of the folders that the Vulkan loader searches: --frames names theirs.
hook_files() {
	hook=libfenceline-hook.so
	layers=vulkan/implicit_layer.d
	for file in $hook $layers/fenceline.json; do
		echo "data $BUILD/hook/$file lib/fenceline/$file"
	done
	# A build without a 32-bit compiler lacks these.
	for file in i686/$hook x86_64/$hook haswell/$hook xeon_phi/$hook $layers/fenceline-32.json; do
		echo "optional $BUILD/hook/$file lib/fenceline/$file"
	done
	echo "data record/hook/fenceline.h include/fenceline.h"
}

recorder_files() {
	program_files fenceline-record
	hook_files
	echo "data .packaging/fenceline-record.service lib/systemd/system/fenceline-record.service"
}

analyzer_files() {
	program_files fenceline
	for file in README.md docs/*.md docs/*.png; do
		echo "data $file share/doc/fenceline/$file"
	done
	for file in schemas/*.json schemas/fleet/*.sql schemas/migrations/*.md; do
		echo "data $file share/fenceline/$file"
	done
	# The docs link to ../schemas.
	echo "link ../../fenceline/schemas share/doc/fenceline/schemas"
}

install_file() {
	if [ "$1" = optional ]; then
		if [ -L "$2" ]; then
			set -- link "$(readlink "$2")" "$3"
		elif [ -e "$2" ]; then
			set -- data "$2" "$3"
		else
			remove_file "$@" # that of an earlier installation would not match the recorder
			return
		fi
	fi
	mkdir -p "${3%/*}" && case $1 in
	program) install -m 755 "$2" "$3" ;;
	data) install -m 644 "$2" "$3" ;;
	link) ln -sfn "$2" "$3" ;;
	page)
		rm -f "$3" &&
			sed "s/@VERSION@/$VERSION/; s/@DATE@/$(date -d "@$SOURCE_DATE_EPOCH" +%F)/" \
				"$2" >"$3"
		;;
	esac
}

# Only directories that are Fenceline's own go with their last file.
remove_file() {
	rm -f "$3" || return
	directory=${3%/*}
	while case ${directory#"$root"} in */fenceline | */fenceline/*) ;; *) false ;; esac &&
		rmdir "$directory" 2>/dev/null; do
		directory=${directory%/*}
	done
}

action=$1
shift
for part; do
	"${part}_files" | while read -r kind source place; do
		"${action}_file" "$kind" "$source" "$root/$place" ||
			fail "cannot $action $root/$place; use sudo, or choose another PREFIX"
	done
done
