#!/bin/sh
# run.sh BUILD SECONDS TARGET: fuzzes one target, going on from the corpus that earlier runs left.
set -eu
build=$1 seconds=$2 target=$3
log=$build/$target.log
mkdir -p "$build/corpus/$target" "$build/found"
[ "$target" != log ] || cp tests/fixtures/*.fln "$build/corpus/log"

# LeakSanitizer can crash on the thread-local storage of a library that was loaded on demand.
export ASAN_OPTIONS=intercept_tls_get_addr=0
if FUZZ_TARGET=$target UBSAN_OPTIONS=print_stacktrace=1 "$build/fuzzer" \
	-max_total_time="$seconds" -timeout=60 -max_len=32768 -print_final_stats=1 \
	-artifact_prefix="$build/found/$target-" \
	"$build/corpus/$target" "tests/fuzz/cases/$target" >"$log" 2>&1; then
	echo "ok   $target: $(grep '^Done' "$log")"
else
	echo "FAIL $target: see $log"
	grep -E 'not true|^SUMMARY|Test unit written' "$log"
	exit 1
fi
