-- The longest of each :stride submissions to a queue. `start` and `done` are counted from `at`.
SELECT pid, tid, process, device, queue, submit_ns - :origin AS at, start_ns - submit_ns AS start,
	done_ns - submit_ns AS done, max(elapsed_ns) AS elapsed_ns, shared_with
FROM (
	SELECT *, row_number() OVER (PARTITION BY pid, device, queue ORDER BY submit_ns) - 1 AS n
	FROM gpu_submissions WHERE run_id = :run
)
GROUP BY pid, device, queue, thin_group(n, :stride, submit_ns - :origin, done_ns - :origin)
