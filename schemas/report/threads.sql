-- Threads by CPU time. A load of 1 is one CPU for the whole run.
SELECT pid, tid, process, thread, cpu_ns, user_ns, system_ns, wait_ns,
	cpu_ns / (SELECT value FROM metrics WHERE run_id = ?1 AND name = 'wall.time' AND scope = '') AS load
FROM thread_totals WHERE run_id = ?1 ORDER BY cpu_ns DESC, tid
