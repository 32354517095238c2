#!/bin/sh
# Prints the total number of lines in the .log files of a folder, or 0 if it has none.
total=0
for file in $(ls $1/*.log); do
    total=$((total + $(wc -l < $file)))
done
echo $total
