-- Stack samples.
SELECT ts_ns - :origin AS at, pid, tid, process, thread, event, weight, blocked, stack_id, cut, 1 AS count
FROM stack_samples WHERE run_id = :run ORDER BY ts_ns
