# A note that the worker gets in its running turn, or else in its next prompt.
apiVersion: crewctl.dev/v1alpha1
kind: Message
metadata:
  name: no-new-dependencies
spec:
  team: health
  to: spare
  body: Add no new dependencies.
