INSERT INTO late_reservations (id, provider, payment) SELECT * FROM unnest($1, $2, $3)
