-- A row if the run has a timeline and context switches, but no thread states.
SELECT 1 FROM runs JOIN event_counts USING (run_id)
WHERE run_id = :run AND level <> 'summary' AND event_counts.name = 'sched_switch' AND count > 0
	AND NOT EXISTS (SELECT 1 FROM thread_states WHERE run_id = :run)
