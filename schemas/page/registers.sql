-- A free-running register's rate, averaged over :stride intervals; one of each :stride readings of a static one.
WITH samples AS (
	SELECT printf('%s %s', name, instance) AS label, ts_ns, interval_ns, raw_hex,
		iif(value < 0, value + 18446744073709551616.0, 1.0 * value) AS value,
		name IN (SELECT name FROM series WHERE run_id = :run AND kind = 'freerun') AS runs_free,
		row_number() OVER (PARTITION BY name, instance ORDER BY ts_ns) - 1 AS n
	FROM register_samples WHERE run_id = :run
)
SELECT label AS name, NULL AS instance, '/s' AS unit,
	min(ts_ns - interval_ns) - :origin AS "from", max(ts_ns) - :origin AS "to",
	1e9 * sum(value) / sum(iif(value IS NULL, 0, interval_ns)) AS value, NULL AS exact
FROM samples WHERE runs_free AND interval_ns > 0 GROUP BY label, thin_group(n, :stride, ts_ns - interval_ns - :origin, ts_ns - :origin)
UNION ALL
SELECT label, NULL, NULL, ts_ns - :origin, NULL, value, raw_hex FROM samples
WHERE NOT runs_free AND (n % :stride = 0 OR is_whole(ts_ns - :origin, NULL))
