-- $2 is the epoch in Redis's record, which is the higher one if PostgreSQL has lost commits.
UPDATE sales SET last_epoch = greatest(last_epoch, $2) + 1
WHERE number = $1 AND epoch <= stale_epoch
RETURNING last_epoch
