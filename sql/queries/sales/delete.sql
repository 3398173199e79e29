-- Deletes sale $1. The trigger sales_delete_their_rows checks it, and deletes its other rows.
DELETE FROM sales WHERE number = $1
