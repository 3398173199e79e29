-- Why sale $1 cannot be deleted; null if it can.
SELECT get_deletion_error($1) AS error
