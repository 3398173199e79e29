-- Sets the response status $2 of change $1.
UPDATE admin_changes SET status = $2 WHERE id = $1
