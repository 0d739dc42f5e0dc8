#!/bin/sh
# Sums up the counts that the tests left in a build made with --coverage.
#
#     tests/coverage.sh BUILD
set -eu
report=$1/missed.txt

# A source that was moved or removed leaves its notes behind.
(cd "$1/obj" && find . -name '*.gcno') | while read -r notes; do
	[ -e "${notes%.gcno}.c" ] || rm "$1/obj/$notes"
done

gcovr --root . --filter '(format|record|analyze)/' --gcov-ignore-parse-errors "$1/obj" >"$report"

# A long file name stands on a line of its own, above its figures.
awk '
	$1 ~ /\// { part = substr($1, 1, index($1, "/")); $1 = ""; $0 = $0 }
	part && $3 ~ /%$/ { lines[part] += $1; run[part] += $2; part = "" }
	END {
		for (part in lines)
			printf "%-9s %5.1f%% of %d lines, %d missed\n", part,
				100 * run[part] / lines[part], lines[part], lines[part] - run[part]
	}' "$report" | sort
echo "The missed lines are listed in $report"
