-- Each thread that has states, by its last name, with its true totals.
SELECT tid, pid, process, thread, max(start_ns) - :origin AS last_at,
	sum(iif(state = 'running', duration_ns, 0)) AS running_ns, sum(iif(state = 'runnable', duration_ns, 0)) AS runnable_ns
FROM thread_states WHERE run_id = :run GROUP BY tid
