SELECT tid, start_ns - :origin AS at, duration_ns, 0 AS state, cpu, NULL AS waker
FROM thread_states WHERE run_id = :run AND state = 'running' AND cpu IS NOT NULL ORDER BY cpu, start_ns
