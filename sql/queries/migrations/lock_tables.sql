-- Stops running workers before a migration alters their tables. `logs` comes first, as it does in
-- their transactions, and a deadlock with a reader arises here, before any long rewrite.
LOCK TABLE logs, sales, items, orders, payments, expiries, event_cursors, workers
