-- Ends lease $3 on the cursor of endpoint $1 and sale $2.
UPDATE webhook_cursors SET lease_id = NULL, leased_until = '-infinity'
WHERE endpoint = $1 AND sale = $2 AND lease_id = $3
