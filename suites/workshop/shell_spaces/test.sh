#!/bin/sh
folder=$(mktemp -d)
seq 3 > "$folder/web.log"
seq 4 > "$folder/night job.log"
got=$(sh count.sh "$folder")
[ "$got" = 7 ] || { echo "Wanted 7, and got '$got'."; exit 1; }
echo Passed.
