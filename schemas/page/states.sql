SELECT tid, start_ns - :origin AS at, duration_ns, CASE state WHEN 'running' THEN 0 WHEN 'runnable' THEN 1 WHEN 'sleeping' THEN 2 ELSE 3 END AS state, cpu, waker_tid AS waker
FROM thread_states WHERE run_id = :run ORDER BY tid, start_ns
