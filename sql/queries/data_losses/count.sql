SELECT count(*) FROM data_losses
