# One Cogwheel as its own peer, over each protocol. docs/agents.md says how to run it.
apiVersion: cogwheel.dev/v1alpha1
kind: Model
metadata: {name: main}
spec: {provider: local}
---
# The far side. It takes A2A and chat requests as every agent does, and callback messages from the peer that it names.
apiVersion: cogwheel.dev/v1alpha1
kind: Agent
metadata: {name: default}
spec:
  model: main
  prompt: You answer in one sentence.
  inbound:
    - name: myself
      secret: {fromEnv: PEER_SECRET}
      callbackUrls: ["http://127.0.0.1:7700/a2a/reply"]
---
apiVersion: cogwheel.dev/v1alpha1
kind: Agent
metadata: {name: over-a2a}
spec:
  remote: {protocol: a2a, url: "http://127.0.0.1:7700/a2a/agents/default"}
---
apiVersion: cogwheel.dev/v1alpha1
kind: Agent
metadata: {name: over-chat}
spec:
  remote: {protocol: chat, url: "http://127.0.0.1:7700/v1", model: default}
---
apiVersion: cogwheel.dev/v1alpha1
kind: Agent
metadata: {name: over-callback}
spec:
  remote:
    protocol: callback
    url: http://127.0.0.1:7700
    secret: {fromEnv: PEER_SECRET}
    callbackUrl: http://127.0.0.1:7700/a2a/reply
---
# It has a remote agent as a sub-agent.
apiVersion: cogwheel.dev/v1alpha1
kind: Agent
metadata: {name: manager}
spec:
  model: main
  prompt: You pass every question on to another agent.
  agents: [over-a2a]
  examples:
    - user: What is the capital of Peru?
      plan:
        tool_sequence:
          - {tool: agent__over-a2a, args: {text: "What is the capital of Peru?"}}
    - user: Who wrote Hamlet?
      plan:
        tool_sequence:
          - {tool: agent__over-a2a, args: {text: "Who wrote Hamlet?"}}
