-- How many jobs of each engine and process had each latency, cut to three digits. Never thinned.
-- Doubt about when a job began to execute leaves its latency as it was measured.
SELECT device, coalesce(engine, timeline) AS timeline, iif(purpose IS NULL, process, '(driver)') AS process,
	CAST(substr(latency_ns, 1, 3) || substr('0000000000000000', 1, max(length(latency_ns) - 3, 0)) AS INTEGER) AS ns,
	count(*) AS count
FROM gpu_jobs WHERE run_id = :run AND latency_ns IS NOT NULL
	AND (NOT suspect OR suspect_reason IN ('firmware_scheduled', 'out_of_order', 'ambiguous_ring'))
GROUP BY 1, 2, 3, 4
