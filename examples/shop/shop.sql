-- A made-up wholesaler of coffee and tea. Money is in whole dollars.
-- Orders name their customer and product, so that most questions need no join: small models get joins wrong.
-- Text is compared without regard to case, so that "kettle" finds "Kettle".

CREATE TABLE customers (
  id INTEGER PRIMARY KEY,
  name TEXT COLLATE NOCASE NOT NULL UNIQUE,
  city TEXT COLLATE NOCASE NOT NULL,
  country TEXT COLLATE NOCASE NOT NULL
);

CREATE TABLE products (
  id INTEGER PRIMARY KEY,
  name TEXT COLLATE NOCASE NOT NULL UNIQUE,
  category TEXT COLLATE NOCASE NOT NULL,
  price INTEGER NOT NULL,
  stock INTEGER NOT NULL
);

CREATE TABLE orders (
  id INTEGER PRIMARY KEY,
  customer TEXT COLLATE NOCASE NOT NULL REFERENCES customers (name),
  product TEXT COLLATE NOCASE NOT NULL REFERENCES products (name),
  quantity INTEGER NOT NULL,
  total INTEGER NOT NULL,
  status TEXT COLLATE NOCASE NOT NULL CHECK (status IN ('pending', 'shipped', 'delivered', 'cancelled')),
  date TEXT NOT NULL
);

CREATE TABLE refunds (
  id INTEGER PRIMARY KEY,
  order_id INTEGER NOT NULL REFERENCES orders (id),
  amount INTEGER NOT NULL,
  reason TEXT COLLATE NOCASE NOT NULL,
  date TEXT NOT NULL
);

INSERT INTO customers VALUES
  (1, 'Harbour Cafe', 'Lisbon', 'Portugal'),
  (2, 'Northside Bakery', 'Dublin', 'Ireland'),
  (3, 'Canal Hotel', 'Amsterdam', 'Netherlands'),
  (4, 'Old Mill Bistro', 'Lyon', 'France'),
  (5, 'Corner Books', 'Berlin', 'Germany'),
  (6, 'Station Kiosk', 'Hamburg', 'Germany'),
  (7, 'Garden Tea Room', 'Paris', 'France'),
  (8, 'Summit Lodge', 'Innsbruck', 'Austria'),
  (9, 'Riverside Deli', 'Berlin', 'Germany');

INSERT INTO products VALUES
  (1, 'Espresso Beans', 'coffee', 24, 140),
  (2, 'Filter Coffee', 'coffee', 18, 95),
  (3, 'Decaf Beans', 'coffee', 22, 30),
  (4, 'Green Tea', 'tea', 12, 60),
  (5, 'Black Tea', 'tea', 10, 85),
  (6, 'Paper Cups', 'supplies', 8, 400),
  (7, 'Paper Filters', 'supplies', 5, 250),
  (8, 'Milk Jug', 'equipment', 15, 25),
  (9, 'Kettle', 'equipment', 65, 12),
  (10, 'Grinder', 'equipment', 320, 4),
  (11, 'Espresso Machine', 'equipment', 1450, 0);

INSERT INTO orders VALUES
  (1, 'Northside Bakery', 'Espresso Beans', 12, 288, 'delivered', '2025-01-06'),
  (2, 'Harbour Cafe', 'Black Tea', 7, 70, 'delivered', '2025-01-07'),
  (3, 'Summit Lodge', 'Espresso Beans', 3, 72, 'delivered', '2025-01-08'),
  (4, 'Canal Hotel', 'Filter Coffee', 10, 180, 'delivered', '2025-01-12'),
  (5, 'Harbour Cafe', 'Black Tea', 5, 50, 'delivered', '2025-01-16'),
  (6, 'Old Mill Bistro', 'Decaf Beans', 5, 110, 'delivered', '2025-01-17'),
  (7, 'Old Mill Bistro', 'Espresso Beans', 8, 192, 'delivered', '2025-01-18'),
  (8, 'Old Mill Bistro', 'Black Tea', 10, 100, 'delivered', '2025-01-20'),
  (9, 'Harbour Cafe', 'Black Tea', 5, 50, 'cancelled', '2025-01-22'),
  (10, 'Harbour Cafe', 'Paper Cups', 11, 88, 'delivered', '2025-01-25'),
  (11, 'Corner Books', 'Green Tea', 10, 120, 'delivered', '2025-01-26'),
  (12, 'Garden Tea Room', 'Green Tea', 9, 108, 'delivered', '2025-01-30'),
  (13, 'Northside Bakery', 'Paper Filters', 5, 25, 'delivered', '2025-02-02'),
  (14, 'Old Mill Bistro', 'Espresso Machine', 1, 1450, 'delivered', '2025-02-03'),
  (15, 'Station Kiosk', 'Filter Coffee', 3, 54, 'delivered', '2025-02-06'),
  (16, 'Canal Hotel', 'Espresso Beans', 7, 168, 'delivered', '2025-02-07'),
  (17, 'Riverside Deli', 'Decaf Beans', 12, 264, 'delivered', '2025-02-09'),
  (18, 'Garden Tea Room', 'Black Tea', 7, 70, 'delivered', '2025-02-10'),
  (19, 'Station Kiosk', 'Black Tea', 11, 110, 'delivered', '2025-02-13'),
  (20, 'Harbour Cafe', 'Espresso Beans', 6, 144, 'delivered', '2025-02-17'),
  (21, 'Station Kiosk', 'Espresso Beans', 6, 144, 'delivered', '2025-02-21'),
  (22, 'Northside Bakery', 'Decaf Beans', 12, 264, 'delivered', '2025-02-25'),
  (23, 'Harbour Cafe', 'Green Tea', 4, 48, 'cancelled', '2025-02-28'),
  (24, 'Canal Hotel', 'Espresso Beans', 6, 144, 'delivered', '2025-03-01'),
  (25, 'Station Kiosk', 'Decaf Beans', 9, 198, 'delivered', '2025-03-03'),
  (26, 'Harbour Cafe', 'Decaf Beans', 6, 132, 'delivered', '2025-03-04'),
  (27, 'Garden Tea Room', 'Milk Jug', 2, 30, 'shipped', '2025-03-06'),
  (28, 'Riverside Deli', 'Paper Cups', 8, 64, 'shipped', '2025-03-10'),
  (29, 'Harbour Cafe', 'Espresso Beans', 5, 120, 'shipped', '2025-03-12'),
  (30, 'Harbour Cafe', 'Paper Filters', 4, 20, 'shipped', '2025-03-14'),
  (31, 'Northside Bakery', 'Espresso Beans', 10, 240, 'shipped', '2025-03-17'),
  (32, 'Corner Books', 'Filter Coffee', 4, 72, 'shipped', '2025-03-20'),
  (33, 'Canal Hotel', 'Milk Jug', 3, 45, 'pending', '2025-03-21'),
  (34, 'Canal Hotel', 'Decaf Beans', 9, 198, 'pending', '2025-03-25'),
  (35, 'Harbour Cafe', 'Espresso Beans', 5, 120, 'pending', '2025-03-29'),
  (36, 'Harbour Cafe', 'Filter Coffee', 2, 36, 'pending', '2025-04-02'),
  (37, 'Harbour Cafe', 'Espresso Beans', 3, 72, 'pending', '2025-04-03');

INSERT INTO refunds VALUES
  (1, 4, 18, 'damaged', '2025-01-18'),
  (2, 11, 120, 'wrong item', '2025-02-01'),
  (3, 18, 10, 'late', '2025-02-16'),
  (4, 25, 22, 'damaged', '2025-03-09');
