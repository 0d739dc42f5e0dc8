-- Each process's frames, those with the most late ones first.
SELECT scope AS process,
	CAST(max(value) FILTER (WHERE name = 'frame.count') AS INTEGER) AS frames,
	CAST(max(value) FILTER (WHERE name = 'frame.late') AS INTEGER) AS late,
	CAST(max(value) FILTER (WHERE name = 'frame.time.p50') AS INTEGER) AS p50_ns,
	CAST(max(value) FILTER (WHERE name = 'frame.time.p99') AS INTEGER) AS p99_ns,
	CAST(max(value) FILTER (WHERE name = 'frame.time.max') AS INTEGER) AS max_ns,
	max(value) FILTER (WHERE name = 'frame.fps') AS fps,
	max(value) FILTER (WHERE name = 'frame.fps.low1') AS fps_low1
FROM metrics WHERE run_id = ?1 AND name GLOB 'frame.*' AND scope_kind = 'process'
GROUP BY scope ORDER BY late DESC, frames DESC, scope
