#!/bin/sh
# Runs a command, and fails if any process under it reports a data race. A race in the server or a runner fails no test
# by itself: nobody reads their exit codes, and they are restarted if they die.
set -eu

reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT

# By default the detector sleeps for a second at each exit, and the tests start thousands of processes.
export GORACE="log_path='$reports/race' atexit_sleep_ms=0"
status=0
"$@" || status=$?

for report in "$reports"/race.*; do
	[ -e "$report" ] || continue
	echo "The race detector's report from process ${report##*.}:" >&2
	cat "$report" >&2
	status=1
done
exit "$status"
