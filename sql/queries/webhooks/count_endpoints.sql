SELECT count(*) FROM webhook_endpoints
