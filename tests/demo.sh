#!/bin/sh
# `make demo`: records this machine for a few seconds, exports the log and shows what is in it.
#
#     tests/demo.sh BUILD_DIRECTORY
set -eu

build=$1
out=$build/demo
simulated=$(dirname "$0")/fixtures/simulated-gpu.fln

heading() {
	printf '\n== %s\n' "$*"
}

# Prints a command as it could be typed, then runs it.
show() {
	printf '\n$'
	for word; do
		case $word in
		*' '*) printf ' "%s"' "$word" ;;
		*) printf ' %s' "$word" ;;
		esac
	done
	echo
	"$@"
}

# analyze LOG NAME SQL [FRAME_OPTION...]
analyze() {
	log=$1 name=$2 sql=$3
	shift 3
	show "$build/fenceline" export "$log" --sqlite "$out/$name.db" --csv "$out/$name" "$@"
	show "$build/fenceline" report "$log" --html "$out/$name.html" "$@"
	show "$build/fenceline" query "$sql" "$out/$name.db"
}

rm -rf "$out"
mkdir -p "$out"

heading "Recording this machine while it compresses and checksums for three seconds"
show "$build/fenceline-record" -o "$out/live.fln" --name demo -- \
	sh -c "timeout 3 cat /dev/urandom | gzip | cksum >/dev/null"
analyze "$out/live.fln" live "SELECT thread, sum(cpu_ns) / 1000000 AS cpu_ms
    FROM thread_samples GROUP BY tid, thread ORDER BY cpu_ms DESC LIMIT 3"

jobs=$("$build/fenceline" query 'SELECT count(*) FROM gpu_jobs' "$out/live.db" --format csv |
	tail -n 1 | tr -d '\r')
if [ "$jobs" = 0 ]; then
	heading "That recording holds no GPU jobs. What follows is a bundled log of our SIMULATED GPU"
	echo "   (tests/vm/module): a real kernel's GPU scheduler and tracing, but no graphics hardware."
	analyze "$simulated" simulated-gpu "SELECT frame_id, duration_ns / 1000000 AS ms, cause, culprit
    FROM frames WHERE late" --frame-marker '^frame '
fi

heading "The log, pages, databases and CSV files are in $out"
