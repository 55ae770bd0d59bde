#!/bin/sh
# Stands in for a client: shows how it was started, then waits to be told its exit status.
echo "pid $$"
for argument in "$@"; do printf 'argument %s\n' "$argument"; done
env | sed 's/^/variable /'
echo ready
read -r status
exit "${status:-0}"
