# Turns tables.sql into C. With -v output=tables.h: the table ids and a row type for each table.
# With -v output=tables.inc: the descriptions that outputs walk. Rows leave out run_id.

/^-- level: / { level = $3 }
/^CREATE TABLE / { tables[++count] = $3; levels[count] = level; columns[count] = 0 }
/^\t[a-z]/ && $1 != "run_id" {
	n = ++columns[count]
	names[count, n] = $1
	types[count, n] = $2
	sub(/,$/, "", types[count, n])
}

function header(    t, c) {
	print "#pragma once\n\nenum table_id {"
	for (t = 1; t <= count; t++)
		print "\tTABLE_" toupper(tables[t]) ","
	print "\tTABLE_COUNT\n};"
	for (t = 1; t <= count; t++) {
		print "\nenum { TABLE_ID_OF_" tables[t] " = TABLE_" toupper(tables[t]) " };"
		print "union " tables[t] "_row {\n\tstruct {"
		for (c = 1; c <= columns[t]; c++)
			print "\t\tstruct value " names[t, c] ";"
		print "\t};\n\tstruct value cells[" columns[t] "];\n};"
	}
}

function descriptions(    t, c) {
	for (t = 1; t <= count; t++) {
		printf "{ \"%s\", LEVEL_%s, %d, (const struct column[]){", tables[t], toupper(levels[t]), columns[t]
		for (c = 1; c <= columns[t]; c++)
			printf " { \"%s\", \"%s\" },", names[t, c], types[t, c]
		print " } },"
	}
}

END {
	print "/* Generated from schemas/tables.sql. */"
	if (output == "tables.h")
		header()
	else
		descriptions()
}
