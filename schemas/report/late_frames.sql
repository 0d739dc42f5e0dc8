-- Why frames were late, the commonest reason first.
SELECT process, cause, culprit, frames, clock_drops, worst_ns, worst_start_ns,
	worst_start_ns - coalesce(
		(SELECT CAST(value AS INTEGER) FROM run_info WHERE run_id = ?1 AND key = 'window_origin_ns'),
		(SELECT first_ns FROM runs WHERE run_id = ?1)) AS worst_offset_ns, reason, culprit_thread, function
FROM frame_causes WHERE run_id = ?1 ORDER BY frames DESC, worst_ns DESC
