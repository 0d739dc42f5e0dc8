#!/bin/sh
# Checks that includes point one way, and that only the agreed names stand at the top of the tree.
set -eu
cd "$(dirname "$0")/.."
status=0

# forbid RULE PATTERN PATH...: no #include under the paths may match the pattern.
forbid() {
	rule=$1 pattern=$2
	shift 2
	if grep -rsnE --include='*.[ch]' "^#[[:space:]]*include[[:space:]]*($pattern)" "$@"; then
		echo "^ $rule" >&2
		status=1
	fi
}

forbid 'includes are written from the top of the tree' '"\.' format record analyze tests
forbid 'format/ includes no other part' '"(record|analyze|schemas|tests)/|"tables\.' format
forbid 'record/ includes only format/' '"(analyze|schemas|tests)/|"tables\.' record
forbid 'the recorder links no SQLite' '<sqlite3' format record
forbid 'analyze/ includes only format/ and schemas/' '"(record|tests)/' analyze
forbid 'inputs know no trackers, outputs or commands' \
	'"analyze/(track[a-z]*|jobs|output|commands)/|<sqlite3' analyze/input
forbid 'outputs know only rows' '"analyze/(input|track[a-z]*|jobs|commands)/' analyze/output
for directory in analyze/track* analyze/jobs; do
	[ ! -d "$directory" ] || forbid 'trackers know no output format' \
		'"analyze/(output|commands)/|<sqlite3' "$directory"
done

if git ls-files 2>/dev/null |
	grep -vE '^(\.|Makefile$|README\.md$|(docs|format|record|analyze|schemas|tests)/)'; then
	echo '^ does not belong at the top of the tree' >&2
	status=1
fi
exit $status
