## Run this with `cogwheel dev -f agent.yaml`, or send it to a server with `cogwheel apply -f agent.yaml`.
apiVersion: cogwheel.dev/v1alpha1
kind: Model
metadata:
  name: main
spec:
  ## The built-in model needs no key and no server, and is downloaded once (705 MB). It is small, and manages simple
  ## requests only.
  provider: local

  ## For real work, use these instead. Providers: openai, openai-responses, anthropic, gemini, ollama.
  # provider: openai
  # model: MODEL
  # apiKey: {fromEnv: OPENAI_API_KEY}
  ## With an address, `openai` means any server that has /chat/completions.
  # baseUrl: http://127.0.0.1:8080/v1
---
apiVersion: cogwheel.dev/v1alpha1
kind: Agent
metadata:
  ## A message that names no agent goes to `default`.
  name: default
spec:
  model: main
  prompt: You are a helpful assistant. Keep your answers short.

  ## Every agent has `calculate` and `current_time`. Other tools come from ToolServers, such as the one below.
  # toolServers: [db]

  ## Stop a run that has not ended by itself.
  # limits: {rounds: 20, seconds: 300}

  ## Plans for the model to imitate. A large model can do without. A small one needs some for each tool but SQL.
  examples:
    - user: Hello
      plan:
        response: Hello! How can I help?
    - user: What is 12 * 7?
      plan:
        tool_sequence:
          - {tool: calculate, args: {expression: 12 * 7}}
    - user: What is the capital of Italy?
      plan:
        response: The capital of Italy is Rome.
    - user: What time is it?
      plan:
        tool_sequence:
          - {tool: current_time, args: {}}
    - user: Divide 150 by 4.
      plan:
        tool_sequence:
          - {tool: calculate, args: {expression: 150 / 4}}
    - user: Thanks!
      plan:
        response: You're welcome!
---
## A ToolServer is an MCP server. The model sees this one's tools as db__query_db and db__describe_db.
## For any other, replace `builtin` and `args` with `url: ADDRESS` or `command: [PROGRAM, ARGUMENT]`.
# apiVersion: cogwheel.dev/v1alpha1
# kind: ToolServer
# metadata:
#   name: db
# spec:
#   builtin: sql
#   args: [--database, "sqlite:my.db"]
#   tools:
#     - {name: "*", retry: safe}
