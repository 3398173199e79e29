SELECT state::text, written_off, quantity, amount, currency,
    (SELECT sum(stock) FROM items WHERE items.sale = number) AS sale_stock
FROM orders JOIN sales ON number = sale WHERE id = $1
