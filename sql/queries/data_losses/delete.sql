DELETE FROM data_losses WHERE name = $1
