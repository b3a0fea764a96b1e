# An agent that works in one of your repositories. Name a model below, and then, from outside that repository:
#
#   export PROJECT=~/src/my-project OPENAI_API_KEY=...
#   cogwheel dev -f examples/coding/agent.yaml
#   cogwheel chat                                  # in another terminal
#
# It follows the repository's AGENTS.md files and skills. docs/workspace.md says what its commands can reach.
apiVersion: cogwheel.dev/v1alpha1
kind: Model
metadata:
  name: main
spec:
  provider: openai
  model: MODEL
  apiKey: {fromEnv: OPENAI_API_KEY}
  contextTokens: 128000 # A longer history is summarised.
---
apiVersion: cogwheel.dev/v1alpha1
kind: ToolServer
metadata:
  name: workspace
spec:
  builtin: workspace
  # Add [--allow-read, PATH] for a toolchain in your home folder.
  args: [--command-timeout, "120"]
  env:
    COGWHEEL_ROOT: {fromEnv: PROJECT}
  tools:
    # After a crash a read may be sent again. A patch or a command never is.
    - {name: "read_*", retry: safe}
    - {name: list_dir, retry: safe}
    - {name: grep_files, retry: safe}
    - {name: load_skill, retry: safe}
    # Commands run in the sandbox without asking, unless they want to write outside it. To see each one first:
    # - {name: shell_command, approval: ask}
---
apiVersion: cogwheel.dev/v1alpha1
kind: Agent
metadata:
  name: default
spec:
  model: main
  graph: tool-loop
  toolServers: [workspace]
  builtinTools: [update_plan]
  limits: {rounds: 500}
  prompt: |
    You are a careful programmer, working in the user's repository.
    Read the code before you change it, and match its style. For work of several steps, keep a plan with update_plan.
    Edit with apply_patch. Run the tests after a change, and never say that they pass unless you saw them pass.
    End with what you changed, and with anything that is left undone.
