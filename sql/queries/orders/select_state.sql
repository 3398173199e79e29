-- The state of order $1, and what a cancel did to its payment and its units.
SELECT state::text, paid_at IS NOT NULL AS was_paid, written_off FROM orders WHERE id = $1
