-- Each ring's load and latency, the busiest first. The bounds are NULL where a figure is exact.
WITH bounds AS (
	SELECT scope, max(left_out) AS latency_left_out,
		CAST(max(low) FILTER (WHERE name = 'gpu.latency.p50') AS INTEGER) AS latency_p50_low_ns,
		CAST(max(high) FILTER (WHERE name = 'gpu.latency.p50') AS INTEGER) AS latency_p50_high_ns,
		CAST(max(low) FILTER (WHERE name = 'gpu.latency.p95') AS INTEGER) AS latency_p95_low_ns,
		CAST(max(high) FILTER (WHERE name = 'gpu.latency.p95') AS INTEGER) AS latency_p95_high_ns,
		CAST(max(low) FILTER (WHERE name = 'gpu.latency.p99') AS INTEGER) AS latency_p99_low_ns,
		CAST(max(high) FILTER (WHERE name = 'gpu.latency.p99') AS INTEGER) AS latency_p99_high_ns,
		CAST(max(low) FILTER (WHERE name = 'gpu.latency.max') AS INTEGER) AS latency_max_low_ns,
		CAST(max(high) FILTER (WHERE name = 'gpu.latency.max') AS INTEGER) AS latency_max_high_ns
	FROM metrics WHERE run_id = ?1 AND name GLOB 'gpu.latency.*' AND scope_kind = 'timeline' GROUP BY scope
)
SELECT scope AS timeline, jobs, busy, exec_ns, latency_p50_ns, latency_p95_ns, latency_p99_ns, latency_max_ns,
	exec_left_out, exec_low_ns, exec_high_ns, latency_left_out,
	-- Release 0.1, which stored no bounds, left jobs out of the busy time too.
	iif(exec_left_out AND exec_high_ns IS NULL, busy, NULL) AS busy_low,
	latency_p50_low_ns, latency_p50_high_ns,
	latency_p95_low_ns, latency_p95_high_ns,
	latency_p99_low_ns, latency_p99_high_ns,
	latency_max_low_ns, latency_max_high_ns
FROM gpu_summary LEFT JOIN bounds USING (scope)
WHERE run_id = ?1 AND scope_kind = 'timeline' ORDER BY coalesce(exec_high_ns, exec_ns) DESC, scope
