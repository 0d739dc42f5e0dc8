-- The frame ?2. The usual duration is the median among processes of its name.
SELECT frame_id, pid, process, start_ns, start_ns - coalesce(
		(SELECT CAST(value AS INTEGER) FROM run_info WHERE run_id = ?1 AND key = 'window_origin_ns'),
		(SELECT first_ns FROM runs WHERE run_id = ?1)) AS offset_ns,
	duration_ns,
	(SELECT CAST(value AS INTEGER) FROM metrics WHERE run_id = ?1 AND name = 'frame.time.p50'
		AND iif(process IS NULL, scope_kind = 'run', scope_kind = 'process' AND scope = process)) AS usual_ns,
	budget_ns, late, suspect, cause, reason, culprit, culprit_thread, function
FROM frames WHERE run_id = ?1 AND frame_id = ?2
