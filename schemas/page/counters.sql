-- Each counter's rate, on each instance. Thinning averages :stride intervals.
SELECT name, instance, iif(unit IS NULL, '/s', unit || '/s') AS unit,
	min(ts_ns - interval_ns) - :origin AS "from", max(ts_ns) - :origin AS "to",
	1e9 * sum(value) / sum(iif(value IS NULL, 0, interval_ns)) AS value, NULL AS exact
FROM (
	SELECT *, row_number() OVER (PARTITION BY name, pmu, instance ORDER BY ts_ns) - 1 AS n
	FROM counter_samples WHERE run_id = :run AND interval_ns > 0
)
GROUP BY name, pmu, instance, thin_group(n, :stride, ts_ns - interval_ns - :origin, ts_ns - :origin)
