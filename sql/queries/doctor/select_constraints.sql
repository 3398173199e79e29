-- Lists the required constraints, triggers and indexes that are dropped or disabled, and the
-- unlogged tables, which a crash empties. Null if there are none.
WITH seckill_tables AS (
    SELECT oid, relname, relpersistence FROM pg_class
    WHERE relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'orders'::regclass)
        AND relname IN ('sales', 'items', 'orders', 'payments', 'changes', 'logs', 'batches',
                        'expiries', 'event_cursors', 'allocations', 'waiting_lines')
)
SELECT string_agg(name, ', ') AS missing FROM (
    SELECT unnest(ARRAY['items_never_oversold', 'items_counts_follow_orders',
                        'orders_one_live_per_buyer', 'orders_are_never_deleted',
                        'orders_count_when_inserted', 'orders_count_when_updated',
                        'orders_have_pay_by_once_served', 'orders_have_paid_at_once_paid',
                        'orders_have_closed_at_unless_live',
                        'orders_wait_when_inserted', 'orders_wait_when_updated',
                        'orders_have_valid_lines', 'orders_keep_limits_when_inserted',
                        'orders_keep_limits_when_updated',
                        'allocations_draw_runs_once',
                        'payments_one_accepted_per_order', 'payments_are_never_deleted'])
    EXCEPT SELECT conname::text FROM pg_constraint WHERE conrelid IN (SELECT oid FROM seckill_tables)
    EXCEPT SELECT tgname::text FROM pg_trigger
           WHERE tgrelid IN (SELECT oid FROM seckill_tables) AND tgenabled IN ('O', 'A')
    EXCEPT SELECT relname::text FROM pg_index JOIN pg_class ON oid = indexrelid
           WHERE indrelid IN (SELECT oid FROM seckill_tables) AND indisvalid
    UNION ALL
    SELECT relname || ' is unlogged' FROM seckill_tables WHERE relpersistence <> 'p'
) AS objects (name)
