-- One of each :stride readings of each sensor.
SELECT printf('%s %s', name, device) || iif(client IS NULL, '', printf(', client %d of', client))
		|| iif(pid IS NULL, '', printf('%s pid %d', iif(client IS NULL, ',', ''), pid)) AS name,
	NULL AS instance, unit, ts_ns - :origin AS "from", NULL AS "to", value, NULL AS exact
FROM (
	SELECT *, row_number() OVER (PARTITION BY device, name, client, iif(client IS NULL, pid, NULL) ORDER BY ts_ns) - 1 AS n
	FROM sensor_samples WHERE run_id = :run
)
WHERE n % :stride = 0 OR is_whole(ts_ns - :origin, NULL)
