-- Subtotals, refunds in parts, disputes, unmatched and late payments, and what orders show of them.
-- docs/worker.md explains the statuses and reasons.

ALTER TABLE payments DROP CONSTRAINT payments_reason_fits_status;
DROP INDEX payments_one_accepted_per_order, payments_refund_due;

-- New types, because a value added to an enum cannot be used in the same transaction.
ALTER TYPE payment_status RENAME TO payment_status_1;
ALTER TYPE payment_reason RENAME TO payment_reason_1;

CREATE TYPE payment_status AS ENUM (
    'accepted', 'failed', 'refund_due', 'refunded', 'unmatched', 'pending', 'dismissed');

CREATE TYPE payment_reason AS ENUM (
    'in_time', 'declined', 'late', 'second', 'wrong_amount', 'wrong_currency', 'unmatched',
    'cancelled', 'refund_only', 'refunded_first', 'paid_late', 'early', 'refund_failed', 'foreign',
    'duplicate_id', 'dispute_only');

CREATE TYPE dispute_state AS ENUM ('none', 'open', 'won', 'lost');

-- `body` and `refund_body` keep what format 1 stored, and are no longer written.
ALTER TABLE payments
    ALTER status TYPE payment_status USING status::text::payment_status,
    ALTER reason TYPE payment_reason USING reason::text::payment_reason,
    ADD subtotal bigint, -- before tax, shipping and discounts; null: the same as `amount`
    ADD dispute dispute_state NOT NULL DEFAULT 'none',
    ADD refunds bytea, -- in the format of core/model/refund.h; null: only the total `refunded`
    ADD reserve_at timestamptz, -- while pending, the time of the next reservation; null: at once
    ADD CONSTRAINT payments_reason_fits_status CHECK (CASE status
        WHEN 'accepted' THEN reason IN ('in_time', 'paid_late') AND order_id IS NOT NULL
        WHEN 'failed' THEN reason = 'declined'
        WHEN 'pending' THEN reason = 'late' AND order_id IS NOT NULL
        WHEN 'refunded' THEN reason <> 'declined'
        ELSE reason NOT IN ('in_time', 'paid_late', 'declined') END);

DROP TYPE payment_status_1, payment_reason_1;

CREATE UNIQUE INDEX payments_one_accepted_per_order ON payments (order_id)
    WHERE status = 'accepted';

CREATE INDEX payments_by_order ON payments (order_id) WHERE order_id IS NOT NULL;
CREATE INDEX payments_unresolved ON payments (status, order_id)
    WHERE status IN ('refund_due', 'unmatched', 'pending');
CREATE INDEX payments_in_open_dispute ON payments (sale) WHERE dispute = 'open';

-- The reservations that the worker has made in Redis for pending payments. In a batch they look
-- like orders, so a row is written before its reservation and is never deleted.
CREATE TABLE late_reservations (
    id text COLLATE "C" PRIMARY KEY,
    provider text COLLATE "C" NOT NULL,
    payment text COLLATE "C" NOT NULL
);

ALTER TABLE orders
    ADD refunded bigint NOT NULL DEFAULT 0,
    ADD is_refund_due boolean NOT NULL DEFAULT false,
    ADD pay_url text; -- null: the sale's template applies

-- What orders.refunded and orders.is_refund_due must be. The worker maintains both.
CREATE VIEW order_refunds AS
SELECT order_id, bool_or(status = 'refund_due') AS is_refund_due,
    least(coalesce(
        sum(coalesce(refunded, 0))
            FILTER (WHERE reason IN ('in_time', 'paid_late', 'cancelled', 'refund_failed')),
        sum(coalesce(refunded, 0))), 9000000000000000)::bigint AS refunded
FROM payments
WHERE order_id IS NOT NULL AND reason NOT IN (
    'declined', 'refund_only', 'dispute_only', 'unmatched', 'foreign', 'duplicate_id')
GROUP BY order_id;

-- Converts what a worker of format 1 has written. Idempotent.
CREATE FUNCTION convert_format_1_payments() RETURNS void LANGUAGE sql AS $$
    UPDATE payments SET status = 'unmatched' WHERE status = 'refund_due' AND reason = 'unmatched';

    UPDATE orders SET (refunded, is_refund_due) = (
        SELECT coalesce(max(refunded), 0), coalesce(bool_or(is_refund_due), false)
        FROM order_refunds WHERE order_id = orders.id)
    WHERE id = ANY (ARRAY(
        SELECT order_id FROM payments WHERE status IN ('refund_due', 'refunded') OR refunded > 0));
$$;

-- A running worker of format 1 cannot read the new status, so the conversion waits for it to stop.
-- The trigger names an enum value that may have been added in this transaction.
ALTER TABLE orders DISABLE TRIGGER orders_wait_when_updated;
SELECT convert_format_1_payments()
WHERE NOT EXISTS (
    SELECT FROM workers WHERE format_version IS NULL AND seen_at > now() - interval '4 s');
ALTER TABLE orders ENABLE TRIGGER orders_wait_when_updated;

CREATE FUNCTION convert_on_activation() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM convert_format_1_payments();
    RETURN NULL;
END $$;

CREATE TRIGGER active_format_converts_payments AFTER UPDATE ON active_format
    FOR EACH ROW WHEN (OLD.version = 1 AND NEW.version > 1)
    EXECUTE FUNCTION convert_on_activation();
