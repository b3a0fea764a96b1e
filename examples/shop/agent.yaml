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
  # No figure without a source, even in an answer for which no query ran.
  figures: always
  # Example plans for the director. A large model can do without. A small one can do little more than copy them, so it is
  # shown the first for each tool, and then those whose words are most like the message.
  examples:
    - user: Hello
      plan: {response: "Hello! Ask me about the shop."}
    - user: What day is it?
      plan: {tool_sequence: [{tool: current_time, args: {}}]}
    - user: What is 12 * 7?
      plan: {tool_sequence: [{tool: calculate, args: {expression: 12 * 7}}]}
    - user: Thanks!
      plan: {response: "You're welcome!"}
    - user: Hi, how are you?
      plan: {response: "Fine, thanks! Ask me about the shop."}
    - user: Good evening! What can you help with?
      plan: {response: "I answer questions about customers, products, orders and refunds."}
    # Counts
    - user: How many customers do we have?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT COUNT(*) FROM customers"}}]}
    - user: How many orders were shipped?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT COUNT(*) FROM orders WHERE status = 'shipped'"}}]}
    - user: How many orders did Old Mill Bistro place?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT COUNT(*) FROM orders WHERE customer = 'Old Mill Bistro'"}}]}
    - user: Number of customers in Ireland
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT COUNT(*) FROM customers WHERE country = 'Ireland'"}}]}
    - user: How many customers are in Lyon?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT COUNT(*) FROM customers WHERE city = 'Lyon'"}}]}
    - user: How many refunds were for a wrong item?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT COUNT(*) FROM refunds WHERE reason = 'wrong item'"}}]}
    - user: Count the supplies products.
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT COUNT(*) FROM products WHERE category = 'supplies'"}}]}
    - user: How many different cities are our customers in?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT COUNT(DISTINCT city) FROM customers"}}]}
    - user: How many orders were placed in January 2025?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT COUNT(*) FROM orders WHERE date LIKE '2025-01-%'"}}]}
    - user: How many delivered orders does Northside Bakery have?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT COUNT(*) FROM orders WHERE status = 'delivered' AND customer = 'Northside Bakery'"}}]}
    - user: Wie viele Kunden gibt es?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT COUNT(*) FROM customers"}}]}
    # Look-ups
    - user: What is the price of Green Tea?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT price FROM products WHERE name = 'Green Tea'"}}]}
    - user: How much does Black Tea cost?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT price FROM products WHERE name = 'Black Tea'"}}]}
    - user: Was kostet Black Tea?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT price FROM products WHERE name = 'Black Tea'"}}]}
    - user: How much Green Tea is left in stock?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT stock FROM products WHERE name = 'Green Tea'"}}]}
    - user: Which category is the Kettle in?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT category FROM products WHERE name = 'Kettle'"}}]}
    - user: In which city is Northside Bakery?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT city FROM customers WHERE name = 'Northside Bakery'"}}]}
    - user: What country is Station Kiosk in?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT country FROM customers WHERE name = 'Station Kiosk'"}}]}
    - user: Which product was order 5 for?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT product FROM orders WHERE id = 5"}}]}
    - user: Which customer placed order 7?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT customer FROM orders WHERE id = 7"}}]}
    - user: When was order 3 made?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT date FROM orders WHERE id = 3"}}]}
    - user: Why did order 4 get a refund?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT reason FROM refunds WHERE order_id = 4"}}]}
    # Lists
    - user: Show the refunds.
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT * FROM refunds"}}]}
    - user: List the names of all products.
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT name FROM products"}}]}
    - user: List the customers in Paris.
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT name FROM customers WHERE city = 'Paris'"}}]}
    - user: Which customers are from Portugal?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT name FROM customers WHERE country = 'Portugal'"}}]}
    - user: Show me the tea products.
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT name, price FROM products WHERE category = 'tea'"}}]}
    - user: List the shipped orders.
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT * FROM orders WHERE status = 'shipped'"}}]}
    - user: Show the orders of Garden Tea Room.
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT * FROM orders WHERE customer = 'Garden Tea Room'"}}]}
    - user: Which products cost less than 15?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT name, price FROM products WHERE price < 15"}}]}
    - user: Which products have more than 100 in stock?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT name, stock FROM products WHERE stock > 100"}}]}
    - user: Which orders came before 2025-01-10?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT * FROM orders WHERE date < '2025-01-10'"}}]}
    - user: What refund reasons are there?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT DISTINCT reason FROM refunds"}}]}
    - user: Which customers have never ordered a Milk Jug?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT name FROM customers WHERE name NOT IN (SELECT customer FROM orders WHERE product = 'Milk Jug')"}}]}
    # Totals
    - user: What are our total sales?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT SUM(total) FROM orders"}}]}
    - user: How much money has Old Mill Bistro spent?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT SUM(total) FROM orders WHERE customer = 'Old Mill Bistro'"}}]}
    - user: What are the delivered orders worth?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT SUM(total) FROM orders WHERE status = 'delivered'"}}]}
    - user: How many units of Green Tea were sold?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT SUM(quantity) FROM orders WHERE product = 'Green Tea'"}}]}
    - user: What was the revenue in March 2025?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT SUM(total) FROM orders WHERE date LIKE '2025-03-%'"}}]}
    - user: How much was refunded for late deliveries?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT SUM(amount) FROM refunds WHERE reason = 'late'"}}]}
    - user: What is the average price of our coffee?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT AVG(price) FROM products WHERE category = 'coffee'"}}]}
    - user: What is the average value of a pending order?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT AVG(total) FROM orders WHERE status = 'pending'"}}]}
    - user: Revenue from customers in Austria
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT SUM(total) FROM orders JOIN customers ON name = customer WHERE country = 'Austria'"}}]}
    # Rankings
    - user: What is our most expensive product?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT name, price FROM products ORDER BY price DESC LIMIT 1"}}]}
    - user: Show the five cheapest products.
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT name, price FROM products ORDER BY price ASC LIMIT 5"}}]}
    - user: Which customer ordered most often?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT customer, COUNT(*) FROM orders GROUP BY customer ORDER BY COUNT(*) DESC LIMIT 1"}}]}
    - user: Which three customers spent the most?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT customer, SUM(total) FROM orders GROUP BY customer ORDER BY SUM(total) DESC LIMIT 3"}}]}
    - user: What was the smallest refund?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT MIN(amount) FROM refunds"}}]}
    - user: What is the date of the latest refund?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT MAX(date) FROM refunds"}}]}
    # Groups
    - user: How many products are in each category?
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT category, COUNT(*) FROM products GROUP BY category"}}]}
    - user: Number of orders per product
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT product, COUNT(*) FROM orders GROUP BY product"}}]}
    - user: Total revenue by customer
      plan: {tool_sequence: [{tool: shop__query_db, args: {query: "SELECT customer, SUM(total) FROM orders GROUP BY customer"}}]}
