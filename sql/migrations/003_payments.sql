-- One row for each payment that a notice has named. docs/worker.md explains the reasons.

CREATE TYPE payment_status AS ENUM ('accepted', 'failed', 'refund_due', 'refunded');

CREATE TYPE payment_reason AS ENUM (
    'in_time', 'declined', 'late', 'second', 'wrong_amount', 'wrong_currency', 'unmatched',
    'cancelled', 'refund_only', 'refunded_first');

CREATE TABLE payments (
    provider text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL, -- the provider's
    sale integer NOT NULL, -- zero if the notice names no sale of ours
    order_id text COLLATE "C", -- as the notice gave it; there may be no such order
    status payment_status NOT NULL,
    reason payment_reason NOT NULL,
    amount bigint, -- null if no notice gave one that could be read
    currency text,
    refunded bigint, -- so far; null for all of an amount that is not known
    received_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    body bytea, -- the notice of its success, or else of its failure
    refund_body bytea, -- the notice of its largest refund

    PRIMARY KEY (provider, id),
    CONSTRAINT payments_reason_fits_status CHECK (CASE status
        WHEN 'accepted' THEN reason = 'in_time' AND order_id IS NOT NULL
        WHEN 'failed' THEN reason = 'declined'
        WHEN 'refund_due' THEN reason BETWEEN 'late' AND 'cancelled'
        ELSE reason <> 'declined' END)
);

CREATE UNIQUE INDEX payments_one_accepted_per_order ON payments (order_id)
    WHERE status = 'accepted';

CREATE INDEX payments_refund_due ON payments (order_id) WHERE status = 'refund_due';

CREATE TRIGGER payments_are_never_deleted BEFORE DELETE OR TRUNCATE ON payments
    FOR EACH STATEMENT EXECUTE FUNCTION refuse('a payment cannot be deleted');
