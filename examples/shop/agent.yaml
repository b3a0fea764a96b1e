# An agent that answers questions about a small shop's database. `cogwheel dev` without -f runs it.
# To run a copy that you can edit, make the database first, in the folder that holds both files:
#
#   sqlite3 shop.db <shop.sql
#   cogwheel dev -f agent.yaml
apiVersion: cogwheel.dev/v1alpha1
kind: Model
metadata:
  name: main
spec:
  # The built-in model needs no key and no server, but it is small: it manages simple questions only.
  # For real work, name another provider: openai, openai-responses, anthropic, gemini or ollama.
  provider: local
---
apiVersion: cogwheel.dev/v1alpha1
kind: ToolServer
metadata:
  name: shop # Models see its tools as shop__query_db and shop__describe_db.
spec:
  builtin: sql
  args: [--database, "sqlite:shop.db"]
  tools:
    # These tools only read, so a call whose outcome was lost in a crash may be sent again.
    - {name: "*", retry: safe}
---
apiVersion: cogwheel.dev/v1alpha1
kind: Agent
metadata:
  name: default
spec:
  model: main
  toolServers: [shop]
  prompt: You answer questions about a shop. Write the simplest SQL that answers the question.
  # No figure without a source, even in an answer for which no query ran.
  figures: always
