-- The slowest jobs of each run, and where their time went.
-- param by=latency|exec|sw_queue|hw_queue: The time that ranks them
-- param limit=10: Jobs for each run
-- param process=: Only this process's jobs
-- empty: no finished job for which that time is sure fits; without submit events, try --param by=exec
--
-- A job is left out if the time that ranks it is in doubt, since a lost event can make it look slow.
-- Doubt about its start leaves its latency measured, but not the split into hw_queue_ns and exec_ns.
-- held_up_by is the process that it depended on, or the one that had its engine, whichever wait was
-- longer. It is NULL if the rest of its time in queues was longer still, as behind its own jobs.
WITH timed AS (
	SELECT *, CASE :by WHEN 'latency' THEN latency_ns WHEN 'exec' THEN exec_ns
		WHEN 'sw_queue' THEN sw_queue_ns ELSE hw_queue_ns END AS time_ns
	FROM gpu_jobs
	WHERE (NOT suspect OR (:by IN ('latency', 'sw_queue')
			AND suspect_reason IN ('firmware_scheduled', 'out_of_order', 'ambiguous_ring')))
		AND done_ns IS NOT NULL AND off_gpu IS NOT 1
		AND (:process = '' OR (process = :process AND purpose IS NULL))
), ranked AS (
	SELECT run_id, job_id,
		row_number() OVER (PARTITION BY run_id ORDER BY time_ns DESC, job_id) AS place,
		nullif(max(coalesce(dependency_ns, 0), coalesce(blocked_ns, 0)), 0) AS longest_ns,
		sw_queue_ns + hw_queue_ns - coalesce(dependency_ns, 0) - coalesce(blocked_ns, 0) AS rest_ns
	FROM timed WHERE time_ns IS NOT NULL
)
SELECT run_id, name AS run, job_id, timeline,
	iif(purpose IS NULL, process, '(driver)') AS process, start_ns, latency_ns, sw_queue_ns,
	hw_queue_ns, exec_ns, blocked_by, blocked_ns, suspect_reason, depends_on, dependency_ns,
	iif(longest_ns >= coalesce(rest_ns, 0), iif(longest_ns = dependency_ns, depends_on, blocked_by), NULL)
		AS held_up_by,
	iif(longest_ns >= coalesce(rest_ns, 0), longest_ns, NULL) AS held_up_ns
FROM ranked JOIN gpu_jobs USING (run_id, job_id) JOIN runs USING (run_id)
WHERE place <= :limit
ORDER BY run_id, place;
