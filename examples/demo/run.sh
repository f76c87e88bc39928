#!/bin/sh
# Runs team.yaml on a copy of testdata/sample, with the program in agent/ in every role.
set -eu

crewctl=${1:?usage: run.sh ABSOLUTE_PATH_OF_CREWCTL}
demo=$(cd "$(dirname "$0")" && pwd)
root=$(mktemp -d "${TMPDIR:-/tmp}/crewctl-demo.XXXXXX")
repository=$root/sample

go -C "$demo" build -o "$root/bin/ioutil-agent" ./agent

# All state stays in the temporary folder, and the user's own git settings and Go workspace play no part.
# shellcheck disable=SC2046 # Each name is an argument.
unset $(git rev-parse --local-env-vars)
export PATH="$root/bin:$PATH" CREWCTL_STATE_DIR="$repository/.crewctl" XDG_STATE_HOME="$root/state" \
	GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_PAGER=cat GOWORK=off

cp -R "$demo/testdata/sample" "$repository"
cd "$repository"
git init --quiet --initial-branch=main
git add --all
git -c user.name=demo -c user.email=demo@example.com commit --quiet --message "Add the sample"

finish() {
	status=$?
	"$crewctl" stop >/dev/null 2>&1 || status=1
	printf '\nThe repository is in %s\n' "$repository"
	exit "$status"
}
trap finish EXIT
trap 'exit 130' INT TERM

"$crewctl" run -f "$demo/team.yaml"

printf '\nThe log of the result branch:\n\n'
git log --graph --oneline crewctl/drop-ioutil
printf '\nIts changes:\n\n'
git diff main crewctl/drop-ioutil
