-- Replaces the payload of change $2 of sale $1.
UPDATE changes SET payload = $3 WHERE sale = $1 AND number = $2
