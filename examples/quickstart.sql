-- Fragments a table, compacts it, and frees the space. Run it with `make demo`,
-- or pipe it into any MySQL client that is connected to `sinter serve`.

CREATE DATABASE shop;
USE shop;

CREATE TABLE orders (
  id     bigint NOT NULL,
  region string,
  item   string,
  price  decimal(8, 2)
) USING iceberg PARTITIONED BY (region);

-- Each INSERT adds a small file to each partition, as a streaming writer does.
INSERT INTO orders VALUES (1, 'east', 'kettle', 34.00),  (2, 'west', 'teapot', 21.50);
INSERT INTO orders VALUES (3, 'east', 'mug', 6.25),      (4, 'west', 'tray', 12.00);
INSERT INTO orders VALUES (5, 'east', 'strainer', 4.75), (6, 'west', 'mug', 6.25);
INSERT INTO orders VALUES (7, 'east', 'cosy', 9.00),     (8, 'west', 'caddy', 15.00);
INSERT INTO orders VALUES (9, 'east', 'timer', 11.00),   (10, 'west', 'whisk', 8.50);

-- An UPDATE adds delete files beside those. So does a DELETE, unless it takes a whole file, as here.
UPDATE orders SET price = 5.00 WHERE item = 'mug';
DELETE FROM orders WHERE id = 7;

SELECT 'A few writes have left nine orders in many files' AS `1. The problem`;

SELECT COUNT(*) AS orders, SUM(price) AS total FROM orders;

SELECT `partition`->>'$.region' AS region,
       COUNT(IF(content = 0, 1, NULL)) AS data_files,
       COUNT(IF(content > 0, 1, NULL)) AS delete_files,
       SUM(file_size_in_bytes) AS bytes
FROM shop.orders.files GROUP BY region ORDER BY region;

SELECT 'EXPLAIN ALTER TABLE orders COMPACT' AS `2. The plan`;

EXPLAIN ALTER TABLE orders COMPACT;

SELECT 'ALTER TABLE orders COMPACT, and then once more' AS `3. Compact`;

ALTER TABLE orders COMPACT;
ALTER TABLE orders COMPACT;

SELECT 'CALL expire_snapshots deletes the files that only old snapshots need' AS `4. Free the space`;

CALL expire_snapshots(table => 'orders', older_than => NOW(6), retain_last => 1);

SELECT 'The same orders, in one file for each region' AS `5. The result`;

SELECT COUNT(*) AS orders, SUM(price) AS total FROM orders;

SELECT `partition`->>'$.region' AS region,
       COUNT(IF(content = 0, 1, NULL)) AS data_files,
       COUNT(IF(content > 0, 1, NULL)) AS delete_files,
       SUM(file_size_in_bytes) AS bytes
FROM shop.orders.files GROUP BY region ORDER BY region;
