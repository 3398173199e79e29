-- Redis has applied change $3 of sale $1, named $2. Returns a row if that proves a new data loss.
-- An unknown sale counts if its number is one that this database could have assigned next.
WITH inserted AS (
    INSERT INTO data_losses (name, sale, change_count)
    SELECT $2, $1, $3 - coalesce(last_change, 0)
    FROM sales_number_seq LEFT JOIN logs ON sale = $1
    WHERE $3 > last_change OR (last_change IS NULL AND $1 BETWEEN last_value - 100000 AND last_value + 100000)
    ON CONFLICT (name) DO NOTHING
    RETURNING sale
), stopped AS (
    UPDATE sales SET stale_epoch = epoch,
        step = CASE WHEN step IN ('retiring', 'retired') THEN 'new' ELSE step END
    FROM inserted WHERE number = sale
)
SELECT true FROM inserted
