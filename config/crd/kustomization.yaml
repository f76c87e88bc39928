apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - bases/crewctl.dev_messages.yaml
  - bases/crewctl.dev_tasks.yaml
  - bases/crewctl.dev_teams.yaml
  - bases/crewctl.dev_workers.yaml
