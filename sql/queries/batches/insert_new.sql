-- Records the batch ids in $1, and returns those not applied before.
INSERT INTO batches SELECT unnest($1) ON CONFLICT DO NOTHING RETURNING id
