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

# analyze LOG NAME SQL
analyze() {
	show "$build/fenceline" export "$1" --sqlite "$out/$2.db" --csv "$out/$2"
	show "$build/fenceline" report "$1"
	show "$build/fenceline" query "$3" "$out/$2.db"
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
	analyze "$simulated" simulated-gpu "SELECT process, count(*) AS jobs,
    max(latency_ns) / 1000 AS worst_latency_us FROM gpu_jobs GROUP BY process"
fi

heading "The log, databases and CSV files are in $out"
