#!/bin/sh
# Shows that the soak can fail. Each mutant is crewctl with one safeguard broken, built with `go build -overlay`, and
# the script passes only if the soak reports the broken promise for each. Arguments go to the soak, as in -seed 7.
set -eu
cd "$(dirname "$0")/.."
GO=${GO:-go}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$GO" test -c -tags soak -o "$work/soak" ./test/soak

# mutant NAME FINDING FILE EDIT... breaks FILE with the sed scripts EDIT, and expects the soak to print FINDING.
mutant() {
	name=$1 finding=$2 file=$3
	shift 3
	cp "$file" "$work/mutant.go"
	for edit; do
		sed "$edit" "$work/mutant.go" > "$work/edited"
		if cmp -s "$work/mutant.go" "$work/edited"; then
			echo "$name: '$edit' no longer matches $file; update this script" >&2
			exit 1
		fi
		mv "$work/edited" "$work/mutant.go"
	done
	printf '{"Replace": {"%s": "%s"}}' "$PWD/$file" "$work/mutant.go" > "$work/overlay.json"
	"$GO" build -overlay "$work/overlay.json" -o "$work/crewctl" ./cmd/crewctl
	# shellcheck disable=SC2086 # The flags are separate words.
	if CREWCTL_TEST_BINARY="$work/crewctl" "$work/soak" $flags > "$work/output" 2>&1 || ! grep -Eq "$finding" "$work/output"; then
		cat "$work/output" >&2
		echo "$name: the soak did not report $finding" >&2
		exit 1
	fi
	echo "$name: caught ($(grep '^seed ' "$work/output"))"
	grep -E "$finding" "$work/output" | head -n 3
}

flags=$*
mutant "no fence" "TASK REDONE|LANDED TWICE|SUPERSEDED LANDING" internal/workspace/run.go \
	's/if err != nil || isMerge(fence) {/if err != nil {/' \
	's/case fence.ID != claim.fence:/case false:/'
mutant "no ref for an attempt's work" "LOST CHANGE" internal/workspace/save.go \
	's/w.run.set(saved.Ref, kept)/error(nil)/'
mutant "no saving of a worktree found after a crash" "LOST CHANGE" internal/workspace/worktree.go \
	's/unsaved: record.Ready/unsaved: false/'
