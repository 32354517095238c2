#!/bin/sh
# Prints the address of the local server.
port="${PORT:-8000}"
echo "http://localhost:$port"
