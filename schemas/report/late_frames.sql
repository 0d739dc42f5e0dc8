-- Why frames were late, the commonest reason first.
SELECT process, cause, culprit, frames, clock_drops, worst_ns, worst_start_ns,
	worst_start_ns - (SELECT first_ns FROM runs WHERE run_id = ?1) AS worst_offset_ns, reason, culprit_thread, function
FROM frame_causes WHERE run_id = ?1 ORDER BY frames DESC, worst_ns DESC
