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
  prompt: You answer questions about a shop. Write the simplest SQL that answers the question.
  # Example plans for the director. A large model can do without. A small one copies them closely, the last ones most of
  # all, so they mix small talk with queries, and end with queries that have no WHERE clause to copy by mistake.
  examples:
    - user: Hello
      plan:
        response: Hello! Ask me about the shop.
    - user: List the customers in Paris.
      plan:
        tool_sequence:
          - tool: shop__query_db
            args:
              query: SELECT name FROM customers WHERE city = 'Paris'
    - user: What is the price of Green Tea?
      plan:
        tool_sequence:
          - tool: shop__query_db
            args:
              query: SELECT price FROM products WHERE name = 'Green Tea'
    - user: What day is it?
      plan:
        tool_sequence:
          - tool: current_time
            args: {}
    - user: Thanks!
      plan:
        response: You're welcome!
    - user: What is 12 * 7?
      plan:
        tool_sequence:
          - tool: calculate
            args:
              expression: 12 * 7
    - user: Which customer ordered most often?
      plan:
        tool_sequence:
          - tool: shop__query_db
            args:
              query: SELECT customer, COUNT(*) FROM orders GROUP BY customer ORDER BY COUNT(*) DESC LIMIT 1
    - user: What is our most expensive product?
      plan:
        tool_sequence:
          - tool: shop__query_db
            args:
              query: SELECT name, price FROM products ORDER BY price DESC LIMIT 1
    - user: Good evening! What can you help with?
      plan:
        response: I answer questions about customers, products, orders and refunds.
    - user: Show the refunds.
      plan:
        tool_sequence:
          - tool: shop__query_db
            args:
              query: SELECT * FROM refunds
    - user: How many customers do we have?
      plan:
        tool_sequence:
          - tool: shop__query_db
            args:
              query: SELECT COUNT(*) FROM customers
    - user: What are our total sales?
      plan:
        tool_sequence:
          - tool: shop__query_db
            args:
              query: SELECT SUM(total) FROM orders
