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

show "$build/fenceline-record" --frames --stacks -o "$log" -- "$build/tests/stutter"
# The program keeps its own pace, whatever the refresh rate of this machine's display is.
show "$build/fenceline" explain "$log" --frame-budget auto

"$build/fenceline" report "$log" --frame-budget auto --html "$out/stutter.html" >/dev/null
printf '\nThe program is tests/programs/stutter.c. Its timeline is in %s.\n' "$out/stutter.html"
