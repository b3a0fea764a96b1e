# An agent with a browser, with the Model of assistant.yaml. Each thread has its own tabs and cookies. It needs the
# browser image: k8s/build-image --target browser REPOSITORY:TAG-browser
apiVersion: cogwheel.dev/v1alpha1
kind: ToolServer
metadata:
  name: web
spec:
  builtin: browser
  args: [--allow-host, docs.python.org]
---
apiVersion: cogwheel.dev/v1alpha1
kind: Agent
metadata:
  name: researcher
spec:
  model: main
  graph: tool-loop
  prompt: You answer questions from https://docs.python.org. Give each action an `expect`, and end with `finish`.
  toolServers: [web]
