# An agent that answers from a database, with the Model of assistant.yaml. Use a role that can only read:
#   kubectl create secret generic shop --from-literal=url=postgres://reader:PASSWORD@HOST/shop
#   kubectl label secret shop cogwheel.dev/secret=true
apiVersion: cogwheel.dev/v1alpha1
kind: ToolServer
metadata:
  name: shop
spec:
  builtin: sql
  replicas: 2
  env:
    COGWHEEL_DATABASE:
      secretRef: {name: shop, key: url}
  tools:
  - {name: "*", retry: safe, timeoutSeconds: 60}
---
apiVersion: cogwheel.dev/v1alpha1
kind: Agent
metadata:
  name: analyst
spec:
  model: main
  graph: tool-loop
  prompt: You answer questions about the shop. Look at the schema before you write a query.
  toolServers: [shop]
