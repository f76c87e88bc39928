apiVersion: crewctl.dev/v1alpha1
kind: Team
metadata:
  name: drop-ioutil
spec:
  goal: Replace the deprecated io/ioutil package
  workers: 3
  checks: ["go vet ./...", "go test ./..."]
  agent: {provider: command, command: [ioutil-agent]}
