-- Thread states in order of time, for analyze/page/states.c. A database is untrusted input, and the bounds keep that
-- file's sums in range.
SELECT start_ns - :origin, duration_ns,
	CASE state WHEN 'running' THEN 0 WHEN 'runnable' THEN 1 WHEN 'sleeping' THEN 2 ELSE 3 END,
	tid, cpu, waker_tid, rowid
FROM thread_states
WHERE run_id = :run AND tid IS NOT NULL AND state IN ('running', 'runnable', 'sleeping', 'io')
	AND start_ns - :origin BETWEEN -(1 << 50) AND 1 << 50 AND duration_ns BETWEEN 0 AND 1 << 50
ORDER BY start_ns, rowid
