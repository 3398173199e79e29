-- A dump that is loaded into another cluster gets another id. A standby or a base backup does not.
SELECT left(encode(sha256(convert_to(seed || ' ' || system_identifier, 'UTF8')), 'hex'), 16) AS id
FROM deployment, pg_control_system()
