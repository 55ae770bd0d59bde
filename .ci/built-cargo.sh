#!/usr/bin/env bash
# Stands in for Cargo so that maturin packs the binary that the tests ran. Its own build would leave out the features
# that the tests' dependencies add, and so compile many crates again.
#
# BUILD_MESSAGES names a file with Cargo's JSON messages of that build.
set -euo pipefail

if [[ $1 == rustc ]]; then
  grep -E '"executable":"[^"]*/debug/toolgate"' "$BUILD_MESSAGES"
else
  exec env -u CARGO cargo "$@"
fi
