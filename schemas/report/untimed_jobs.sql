-- What is known of each process's and ring's jobs in a run where no job has an execution time. All
-- of its jobs are then incomplete, so that metric counts them. Other runs have no rows.
WITH scopes AS (
	SELECT scope_kind, scope,
		CAST(max(value) FILTER (WHERE name = 'gpu.incomplete') AS INTEGER) AS seen,
		CAST(coalesce(max(value) FILTER (WHERE name = 'gpu.jobs'), 0) AS INTEGER) AS ended,
		CAST(max(value) FILTER (WHERE name = 'gpu.latency.p50') AS INTEGER) AS latency_p50_ns,
		CAST(max(value) FILTER (WHERE name = 'gpu.latency.p99') AS INTEGER) AS latency_p99_ns,
		CAST(max(value) FILTER (WHERE name = 'gpu.latency.max') AS INTEGER) AS latency_max_ns,
		max(left_out) FILTER (WHERE name GLOB 'gpu.latency.*') AS latency_left_out,
		CAST(max(low) FILTER (WHERE name = 'gpu.latency.p50') AS INTEGER) AS latency_p50_low_ns,
		CAST(max(high) FILTER (WHERE name = 'gpu.latency.p50') AS INTEGER) AS latency_p50_high_ns,
		CAST(max(low) FILTER (WHERE name = 'gpu.latency.p99') AS INTEGER) AS latency_p99_low_ns,
		CAST(max(high) FILTER (WHERE name = 'gpu.latency.p99') AS INTEGER) AS latency_p99_high_ns,
		CAST(max(low) FILTER (WHERE name = 'gpu.latency.max') AS INTEGER) AS latency_max_low_ns,
		CAST(max(high) FILTER (WHERE name = 'gpu.latency.max') AS INTEGER) AS latency_max_high_ns
	FROM metrics
	WHERE run_id = ?1 AND name GLOB 'gpu.*' AND scope_kind IN ('process', 'timeline') AND NOT EXISTS (
		SELECT 1 FROM metrics WHERE run_id = ?1 AND (
			(name = 'gpu.time' AND coalesce(value, high) IS NOT NULL) OR (name = 'gpu.suspect' AND value > 0)))
	GROUP BY scope_kind, scope
)
SELECT iif(scope_kind = 'process', 'process', 'ring') AS kind, scope AS name, seen,
	1e9 * seen / (SELECT window_ns FROM runs WHERE run_id = ?1) AS per_second, ended,
	latency_p50_ns, latency_p99_ns, latency_max_ns, latency_left_out, latency_p50_low_ns, latency_p50_high_ns,
	latency_p99_low_ns, latency_p99_high_ns, latency_max_low_ns, latency_max_high_ns
FROM scopes WHERE seen > 0
-- The busiest of each kind come first, so that a table that is cut short has both kinds.
ORDER BY row_number() OVER (PARTITION BY scope_kind ORDER BY seen DESC, scope) > 5, kind, seen DESC, scope
