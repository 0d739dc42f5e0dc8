#!/bin/sh
# Prints one C initializer, { path, text }, for each file named, so that the analyzer carries them.
set -eu
for file; do
	printf '{ "%s",\n' "$file"
	sed -e 's/[\\"?]/\\&/g' -e 's/^/"/' -e 's/$/\\n"/' "$file"
	printf '},\n'
done
