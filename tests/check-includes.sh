#!/bin/sh
# Checks that includes point one way, and that only the agreed names stand at the top of the tree.
set -eu
cd "$(dirname "$0")/.."
status=0

# Each line is a part, and then what it may include beside itself. It may name only parts above it,
# so there is no cycle. DIRECTORY/ is the files directly in it, DIRECTORY/** is all below it, and a
# name without a slash at its end is one .c and .h. `schemas` is what the build generates from
# them. In the second column, ./ stands for analyze/.
PARTS='
<sqlite3.h>
schemas
format/
record/**                  format/
analyze/                   format/ schemas
analyze/input/             format/ ./
analyze/input/text/        format/ ./ ./input/
analyze/input/tracedat/    format/ ./ ./input/
analyze/trackers/          format/ ./
analyze/trackers/frames/   format/ ./ ./trackers/
analyze/trackers/jobs/     format/ ./ ./trackers/
analyze/analysis           format/ ./ ./input/ ./trackers/
analyze/output/            format/ ./ <sqlite3.h>
analyze/output/pcm/        format/ ./ ./output/
analyze/output/perfetto/   format/ ./
analyze/report/            format/ ./ ./output/
analyze/compare/           format/ ./output/
analyze/export/            format/ ./trackers/ ./output/ ./output/pcm/ ./output/perfetto/
analyze/commands/          format/ ./ ./input/ ./trackers/ ./analysis ./output/ ./output/pcm/ ./report/ ./compare/ ./export/
analyze/main               format/ ./commands/
'

find format record analyze -name '*.[ch]' | sort | PARTS=$PARTS awk '
function complain(text) {
	print text >"/dev/stderr"
	failed = 1
}

function part_of(path,    name) {
	if (path ~ /^(tables|embedded)\.(h|inc)$/)
		return "schemas"
	name = path
	sub(/\.[ch]$/, "", name)
	if (name in parts)
		return name
	name = substr(path, 1, index(path, "/")) "**"
	if (name in parts)
		return name
	sub(/[^\/]*$/, "", path)
	return path
}

BEGIN {
	rows = split(ENVIRON["PARTS"], row, "\n")
	for (r = 1; r <= rows; r++) {
		if (!(count = split(row[r], word, " ")))
			continue
		for (w = 2; w <= count; w++) {
			sub(/^\.\//, "analyze/", word[w])
			if (!(word[w] in parts))
				complain(word[1] " names " word[w] ", which is not above it in the table")
			allowed[word[1], word[w]] = 1
		}
		parts[word[1]] = allowed[word[1], word[1]] = 1
	}
	seen["<sqlite3.h>"] = seen["schemas"] = 1
}

{
	file = $0
	from = part_of(file)
	seen[from] = 1
	if (!(from in parts)) {
		complain(file ": " from " has no line in the table")
		next
	}
	for (number = 1; (getline <file) > 0; number++) {
		if (!/^#[ \t]*include[ \t]*("|<sqlite3)/)
			continue
		to = split($0, quoted, "\"") > 1 ? part_of(quoted[2]) : "<sqlite3.h>"
		if (!((from, to) in allowed))
			complain(file ":" number ": " $0 " is not allowed in " from)
	}
	close(file)
}

END {
	for (from in parts)
		if (!(from in seen))
			complain(from " is in the table, but has no file")
	exit failed
}' || {
	echo "^ includes are written from the top of the tree, and follow the table in $0" >&2
	status=1
}

if grep -rnE --include='*.[ch]' '^#[[:space:]]*include[[:space:]]*"\.' tests; then
	echo '^ includes are written from the top of the tree' >&2
	status=1
fi

if git ls-files 2>/dev/null |
	grep -vE '^(\.|Makefile$|README\.md$|(docs|format|record|analyze|schemas|tests)/)'; then
	echo '^ does not belong at the top of the tree' >&2
	status=1
fi
exit $status
