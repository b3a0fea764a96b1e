# An agent with files and a sandboxed shell, with the Model of assistant.yaml. Each thread has its own folder on the
# volume. It needs the workspace image: k8s/build-image --target workspace REPOSITORY:TAG-workspace
apiVersion: cogwheel.dev/v1alpha1
kind: ToolServer
metadata:
  name: workspace
spec:
  builtin: workspace
  storage: {size: 10Gi}
---
apiVersion: cogwheel.dev/v1alpha1
kind: Agent
metadata:
  name: coder
spec:
  model: main
  graph: tool-loop
  prompt: You write and run programs in your workspace. Test your work before you say that it is done.
  toolServers: [workspace]
