# A task as an object of its own. It may be applied before its team, while that runs, or after it is complete.
apiVersion: crewctl.dev/v1alpha1
kind: Task
metadata:
  name: document-health
spec:
  team: health
  role: writer
  description: Describe /healthz and its status codes in the README.
  blockedBy: [handler]
  files: [README.md]
