# An agent that answers questions about a small shop's database.
apiVersion: cogwheel.dev/v1alpha1
kind: Model
metadata:
  name: main
spec:
  # The built-in model needs no key and no server, but it is small: it manages simple questions only.
  # For real work, name another provider: openai, openai-responses, anthropic, gemini or ollama.
  provider: local
  model: HuggingFaceTB/SmolLM2-360M-Instruct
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
  prompt: You answer questions about a shop's customers, products, orders and refunds.
  # Example plans for the director. A small model needs them; a large one can do without.
  examples:
    - user: Hi!
      plan:
        response: Hello! Ask me about the shop's customers, products, orders or refunds.
    - user: How many customers are in France?
      plan:
        tool_sequence:
          - tool: shop__query_db
            args: {query: "SELECT COUNT(*) FROM customers WHERE country = 'France'"}
    - user: What is the cheapest product?
      plan:
        tool_sequence:
          - tool: shop__query_db
            args: {query: "SELECT name, price FROM products ORDER BY price LIMIT 1"}
    - user: How much did we refund?
      plan:
        tool_sequence:
          - tool: shop__query_db
            args: {query: "SELECT SUM(amount) FROM refunds"}
    - user: Thanks, that helps.
      plan:
        response: You're welcome!
    - user: Show the pending orders.
      plan:
        tool_sequence:
          - tool: shop__query_db
            args: {query: "SELECT * FROM orders WHERE status = 'pending'"}
