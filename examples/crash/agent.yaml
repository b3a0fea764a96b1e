# An agent that charges cards, on the built-in model. Start it with ./run, which also kills it in mid-charge.
apiVersion: cogwheel.dev/v1alpha1
kind: Model
metadata:
  name: main
spec:
  provider: local
---
apiVersion: cogwheel.dev/v1alpha1
kind: ToolServer
metadata:
  name: bank
spec:
  command: [python3, bank.py]
---
apiVersion: cogwheel.dev/v1alpha1
kind: Agent
metadata:
  name: default
spec:
  model: main
  toolServers: [bank]
  prompt: You charge customers' cards.
  examples:
    - user: Charge Maple Books 15 dollars.
      plan:
        tool_sequence:
          - tool: bank__charge
            args: {customer: Maple Books, dollars: 15}
    - user: Charge Harbour Cafe 230 dollars.
      plan:
        tool_sequence:
          - tool: bank__charge
            args: {customer: Harbour Cafe, dollars: 230}
