-- Fill a database in memory, index it, query it and change it.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, item TEXT, note TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 80000)
INSERT INTO orders
SELECT i, printf('customer-%d', i * 7919 % 10007), printf('item-%x', i * 31 % 997),
    replace(hex(zeroblob(5 + i % 40)), '00', char(97 + i % 26))
FROM n;
CREATE INDEX by_customer ON orders(customer);
SELECT count(*), sum(length(items)) FROM
    (SELECT group_concat(upper(item) || ':' || note) AS items
    FROM orders GROUP BY customer);
UPDATE orders SET note = note || lower(customer) WHERE id % 3 = 0;
DELETE FROM orders WHERE id % 5 = 0;
SELECT count(DISTINCT substr(note, 1, 30) || item) FROM orders;
