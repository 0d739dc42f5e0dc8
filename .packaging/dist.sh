#!/bin/sh
# Writes the source archive. The same sources give the same bytes, whoever packs them and when.
set -eu
. .packaging/common.sh

name=fenceline-$VERSION
archive=$BUILD/$name.tar

sources() {
	if [ -e .git ]; then
		git ls-files -z
	else
		find .ci .clang-* .git?* .packaging Makefile README.md analyze docs format record \
			schemas tests -name __pycache__ -prune -o ! -type d -print0
	fi
}

if [ -e .git ]; then
	changes=$(git status --porcelain) || fail "git cannot list the sources"
	[ -z "$changes" ] ||
		echo "dist.sh: uncommitted changes are packed too, but not untracked files" >&2
fi

mkdir -p "$BUILD"
sources | sort -z | tar --create --file "$archive" --null --files-from - --format=gnu \
	--transform "s,^,$name/,S" --hard-dereference --mtime "@$SOURCE_DATE_EPOCH" \
	--owner 0 --group 0 --numeric-owner --mode a=rX,u+w
gzip -9nf "$archive"
echo "$archive.gz"
