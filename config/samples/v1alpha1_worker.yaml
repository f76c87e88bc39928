# A worker that a person declares, with a name that a task can give as its owner.
apiVersion: crewctl.dev/v1alpha1
kind: Worker
metadata:
  name: spare
spec:
  team: health
