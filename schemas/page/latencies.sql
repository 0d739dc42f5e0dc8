-- How many jobs of each ring and process had each latency, cut to three digits. Never thinned.
SELECT device, timeline, process,
	CAST(substr(latency_ns, 1, 3) || substr('0000000000000000', 1, max(length(latency_ns) - 3, 0)) AS INTEGER) AS ns,
	count(*) AS count
FROM gpu_jobs WHERE run_id = :run AND status = 'complete' AND NOT suspect AND latency_ns IS NOT NULL
GROUP BY 1, 2, 3, 4
