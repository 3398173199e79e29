-- Always in the same order, so that two transactions cannot deadlock.
SELECT FROM logs WHERE sale = ANY ($1) ORDER BY sale FOR UPDATE
