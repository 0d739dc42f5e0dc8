-- Each process's frames, those with the most late ones first. The bounds are NULL where a figure is exact.
SELECT owner AS process,
	CAST(max(value) FILTER (WHERE name = 'frame.count') AS INTEGER) AS frames,
	CAST(max(value) FILTER (WHERE name = 'frame.late') AS INTEGER) AS late,
	CAST(max(value) FILTER (WHERE name = 'frame.time.p50') AS INTEGER) AS p50_ns,
	CAST(max(value) FILTER (WHERE name = 'frame.time.p99') AS INTEGER) AS p99_ns,
	CAST(max(value) FILTER (WHERE name = 'frame.time.max') AS INTEGER) AS max_ns,
	max(value) FILTER (WHERE name = 'frame.fps') AS fps,
	max(value) FILTER (WHERE name = 'frame.fps.low1') AS fps_low1,
	max(left_out) FILTER (WHERE name = 'frame.count') AS left_out,
	CAST(max(low) FILTER (WHERE name = 'frame.count') AS INTEGER) AS frames_low,
	CAST(max(high) FILTER (WHERE name = 'frame.count') AS INTEGER) AS frames_high,
	CAST(max(low) FILTER (WHERE name = 'frame.late') AS INTEGER) AS late_low,
	CAST(max(high) FILTER (WHERE name = 'frame.late') AS INTEGER) AS late_high,
	CAST(max(low) FILTER (WHERE name = 'frame.time.p50') AS INTEGER) AS p50_low_ns,
	CAST(max(high) FILTER (WHERE name = 'frame.time.p50') AS INTEGER) AS p50_high_ns,
	CAST(max(low) FILTER (WHERE name = 'frame.time.p99') AS INTEGER) AS p99_low_ns,
	CAST(max(high) FILTER (WHERE name = 'frame.time.p99') AS INTEGER) AS p99_high_ns,
	CAST(max(low) FILTER (WHERE name = 'frame.time.max') AS INTEGER) AS max_low_ns,
	CAST(max(high) FILTER (WHERE name = 'frame.time.max') AS INTEGER) AS max_high_ns,
	max(low) FILTER (WHERE name = 'frame.fps') AS fps_low,
	max(high) FILTER (WHERE name = 'frame.fps') AS fps_high,
	max(low) FILTER (WHERE name = 'frame.fps.low1') AS fps_low1_low,
	max(high) FILTER (WHERE name = 'frame.fps.low1') AS fps_low1_high,
	CAST(max(value) FILTER (WHERE name = 'frame.stutters') AS INTEGER) AS stutters,
	CAST(max(low) FILTER (WHERE name = 'frame.stutters') AS INTEGER) AS stutters_low,
	CAST(max(high) FILTER (WHERE name = 'frame.stutters') AS INTEGER) AS stutters_high
FROM (
	SELECT *, scope AS owner FROM metrics WHERE run_id = ?1 AND name GLOB 'frame.*' AND scope_kind = 'process'
	-- Frames that belong to no known process have only the whole run's metrics.
	UNION ALL SELECT *, NULL FROM metrics WHERE run_id = ?1 AND name GLOB 'frame.*' AND name != 'frame.suspect'
		AND scope_kind = 'run'
		AND NOT EXISTS (SELECT 1 FROM metrics WHERE run_id = ?1 AND name = 'frame.count' AND scope_kind = 'process')
)
GROUP BY scope ORDER BY late DESC, frames DESC, scope
