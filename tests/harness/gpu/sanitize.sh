#!/bin/sh
# usage: sanitize.sh TOOL PROGRAM [ARGUMENT...]
# Runs a test program under one of compute-sanitizer's tools. Exits with 77 if that or a GPU is missing.
set -eu

tool=$1
shift
if ! command -v compute-sanitizer >/dev/null; then
  echo 'skipped: compute-sanitizer is not on the PATH'
  exit 77
fi
"$1" --count >/dev/null # exits with 77 if there is no GPU
exec compute-sanitizer --tool "$tool" --error-exitcode 1 "$@"
