# An MCP server of your own, which the operator runs. It must speak streamable HTTP on all of the pod's addresses.
apiVersion: cogwheel.dev/v1alpha1
kind: ToolServer
metadata:
  name: billing
spec:
  image: registry.example.com/billing-mcp:1.4.0
  args: [--host, 0.0.0.0, --port, $(PORT)]
  port: 3000
  path: /mcp
  resources: {cpu: 100m, memory: 256Mi}
  env:
    LOG_LEVEL: info
    BILLING_KEY:
      secretRef: {name: billing, key: key}
  tools:
  - {name: "get_*", retry: safe}
  - {name: "delete_*", approval: deny}
