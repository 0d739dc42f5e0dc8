# Turns metrics.txt into the initializers of struct metric_info with -v output=c, and otherwise into
# docs/metrics.md.

function quoted(text) {
	gsub(/[\\"]/, "\\\\&", text)
	return text == "" ? "NULL" : "\"" text "\""
}

function is_gate(form) {
	return "gate" in flag && (flag["gate"] == "" || index("," flag["gate"] ",", "," form ","))
}

function value(key) {
	return key in flag ? flag[key] : ""
}

function initializer(full, form,    word) {
	split(full, word, ".")
	printf "{ %s, %s, %s, %s, %s, %s, %s, %d, %d, %d, %d, %d, %d, %d },\n", quoted(full),
		quoted(unit == "-" ? "" : unit), quoted(meaning), quoted(value("zero-with")),
		quoted(value("per")), quoted(value("stage-of")),
		quoted("stage-of" in flag && word[3] == "mean" ? word[2] : ""), ("higher" in flag),
		("zero" in flag), is_gate(form), ("needs-command" in flag), ("sum" in flag), ("added" in flag),
		("share" in flag)
}

function initializers(    forms, count, i) {
	if (!match(name, /\{.*\}/))
		return initializer(name, "")
	count = split(substr(name, RSTART + 1, RLENGTH - 2), forms, ",")
	for (i = 1; i <= count; i++)
		initializer(substr(name, 1, RSTART - 1) forms[i] substr(name, RSTART + RLENGTH), forms[i])
}

function row(    gate) {
	gate = !("gate" in flag) ? "" : flag["gate"] == "" ? "Yes" : "`" flag["gate"] "`"
	gsub(/,/, "`, `", gate)
	print "| `" name "` | " (unit == "-" ? "Its own" : unit) " | " ("higher" in flag ? "More" : "Less") " | " \
		gate ("needs-command" in flag ? ", with a command" : "") " | " meaning \
		("zero-with" in flag ? ". A scope that has `" flag["zero-with"] "` and lacks this counts as zero" : "") " |"
}

BEGIN {
	if (output != "c") {
		print "# Metrics\n"
		print "A metric is one figure for a run. The table `metrics` holds them, and [`compare`](compare.md) judges them."
		print "`make docs` generates this page from `schemas/metrics.txt`.\n"
		print "Each metric has a scope: the whole run, a timeline, `TIMELINE/PROCESS`, or the name of a process, thread or span."
		print "Where two GPUs have a ring of one name, the timeline is `NAME@DEVICE`. Percentiles are by nearest rank.\n"
		print "Zero is a value. A metric is absent if it could not be measured, or if an older release stored the run without it."
	}
}
/^#|^$/ { next }
/^= / {
	if (output != "c")
		print "\n## " substr($0, 3) "\n\n| Metric | Unit | Better | Default gate | Meaning |\n|---|---|---|---|---|"
	next
}
/^\t/ {
	meaning = substr($0, 2)
	if (output == "c")
		initializers()
	else
		row()
	next
}
{
	name = $1
	unit = $2
	split("", flag)
	for (i = 3; i <= NF; i++) {
		split($i "=", pair, "=")
		flag[pair[1]] = pair[2]
	}
}
