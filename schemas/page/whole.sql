-- The stretches that a thinned run should keep whole, the most wanted first: the worst frames, those that findings
-- name, triggers, and the slowest jobs. Each has its own length on both sides, between 1 and 50 ms.
WITH worst AS (
	SELECT * FROM (
		SELECT 1 AS rank, start_ns, duration_ns FROM frames WHERE run_id = :run AND NOT suspect
		ORDER BY late IS 1 DESC, duration_ns DESC LIMIT 10)
	UNION ALL SELECT * FROM (
		SELECT 2, worst_start_ns, worst_ns FROM frame_causes WHERE run_id = :run ORDER BY worst_ns DESC LIMIT 5)
	UNION ALL SELECT * FROM (SELECT 3, ts_ns, 0 FROM triggers WHERE run_id = :run ORDER BY ts_ns LIMIT 2)
	UNION ALL SELECT * FROM (
		SELECT 4, submit_ns, latency_ns FROM gpu_jobs WHERE run_id = :run AND latency_ns IS NOT NULL
			AND (NOT suspect OR suspect_reason IN ('firmware_scheduled', 'out_of_order', 'ambiguous_ring'))
		ORDER BY latency_ns DESC LIMIT 3)
)
SELECT max(start_ns - margin_ns, first_ns) - :origin, min(start_ns + duration_ns + margin_ns, last_ns) - :origin
FROM (SELECT *, min(max(duration_ns, 1000000), 50000000) AS margin_ns FROM worst), runs
WHERE run_id = :run AND start_ns IS NOT NULL AND duration_ns IS NOT NULL ORDER BY rank, duration_ns DESC
