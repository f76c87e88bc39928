# A team with its tasks given by hand. Without any, the goal is planned.
apiVersion: crewctl.dev/v1alpha1
kind: Team
metadata:
  name: health
spec:
  goal: Add a health endpoint
  workers: 2
  checks: ["go vet ./...", "go test ./..."]
  budget: {usd: 5, duration: 1h}
  tasks:
    - name: handler
      description: Serve GET /healthz, which answers 200 while the database is reachable and 503 otherwise. Test both.
      files: ["internal/server/**"]
    - name: probe
      description: Point the deployment's readiness probe at /healthz.
      files: ["deploy/**"]
