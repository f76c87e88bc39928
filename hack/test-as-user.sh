#!/bin/sh
# Runs tests of test/agents as the user nobody. The CLIs behave differently for root, who is the caller.
set -eu

binary=${1:?usage: test-as-user.sh CREWCTL TOOLS PATTERN} tools=$2 pattern=$3
# The checkout may be in a folder that only root can enter.
stage=$(mktemp -d /var/tmp/crewctl-as-user.XXXXXX)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/home"
cp "$binary" "$stage/crewctl"
cp -a "$tools/npm" "$stage/npm"
go test -vet=off -tags agents -c -o "$stage/agents.test" ./test/agents
chmod -R u=rwX,go=rX "$stage"
chown 65534:65534 "$stage/home"

cd "$stage/home"
setpriv --reuid=65534 --regid=65534 --clear-groups env -i HOME="$PWD" CREWCTL_TEST_BINARY="$stage/crewctl" \
	PATH="$stage/npm/node_modules/.bin:$(dirname "$(command -v go)"):$(dirname "$(command -v node)"):/usr/bin:/bin" \
	"$stage/agents.test" -test.v -test.timeout 10m -test.run "$pattern"
