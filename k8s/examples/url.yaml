# An MCP server that already runs somewhere. The Secret holds the whole header value, with its `Bearer `.
apiVersion: cogwheel.dev/v1alpha1
kind: ToolServer
metadata:
  name: tickets
spec:
  url: https://tickets.example.com/mcp
  headers:
    Authorization:
      secretRef: {name: tickets, key: authorization}
  # Also offer its tools to MCP clients, at /mcp and /mcp/tickets.
  expose: true
