#!/bin/sh
# Usage: backup.sh SOURCE FOLDER NUMBER, where NUMBER is a build's number, such as 7 or 112.
tar -cf "$2/backup-$3.tar" "$1"
