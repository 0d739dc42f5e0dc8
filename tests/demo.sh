#!/bin/sh
# `make demo`: records a program that stutters, and explains it as far as this user's rights allow.
#
#     tests/demo.sh BUILD_DIRECTORY
set -eu

build=$1
out=$build/demo
log=$out/stutter.fln

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

rm -rf "$out"
mkdir -p "$out"

# The recorder refuses --stacks where perf_event is denied.
if "$build/fenceline-record" --stacks -o - -- true >/dev/null 2>&1; then
	set -- --frames --stacks
else
	set -- --frames
fi

show "$build/fenceline-record" "$@" -o "$log" -- "$build/tests/stutter"
# The program keeps its own pace, whatever the refresh rate of this machine's display is.
show "$build/fenceline" explain "$log" --frame-budget auto

"$build/fenceline" report "$log" --frame-budget auto --html "$out/stutter.html" >/dev/null
printf '\nThe program is tests/programs/stutter.c. Its timeline is in %s.\n' "$out/stutter.html"
