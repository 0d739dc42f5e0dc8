# Turns tables.sql and views.sql into docs/tables.md. `make docs` runs it.

function meaning(line) {
	line = substr(line, index(line, " -- ") + 4)
	gsub(/\|/, "\\|", line)
	return line
}

BEGIN {
	print "# Tables\n"
	print "Generated from `schemas/` by `make docs`. `.schema` in `sqlite3` shows the same.\n"
	print "Times are integer nanoseconds on the run's trace clock, and what is unknown is NULL. Every table"
	print "and view begins with `run_id`. SQLite's integers are signed, so it shows a 64-bit pattern from 2^63"
	print "up as negative; `printf('%x', value)` gives its bits, and exported CSV gives it unsigned."
	stored["summary"] = "Always stored."
	stored["detail"] = "Left out of an export of metrics only."
	stored["events"] = "Exported only with `--events`."
}
/^-- level: / { level = $3 }
/^CREATE (TABLE|VIEW) / {
	view = $2 == "VIEW"
	print "\n## " $3 "\n\n" meaning($0) " " (view ? "A view." : stored[level]) "\n"
	print view ? "| Column | Meaning |\n|---|---|" : "| Column | Type | Meaning |\n|---|---|---|"
}
/^\t.* -- / && $1 !~ /^run_id/ {
	count = split(substr($0, 1, index($0, " -- ") - 1), words, /[ \t,]+/)
	while (words[count] == "")
		count--
	print view ? "| `" words[count] "` | " meaning($0) " |" : "| `" words[2] "` | " words[3] " | " meaning($0) " |"
}
