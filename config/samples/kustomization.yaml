apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - v1alpha1_task.yaml
  - v1alpha1_worker.yaml
  - v1alpha1_team.yaml
  - v1alpha1_message.yaml
