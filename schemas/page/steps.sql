-- The steps of critical paths, frame by frame.
SELECT frame_id, start_ns - :origin AS at, duration_ns, kind, pid, tid, job_id, process, thread, waiters, culprit,
	culprit_thread, growth_ns, reason, function, calls
FROM frame_path WHERE run_id = :run ORDER BY frame_id, start_ns
