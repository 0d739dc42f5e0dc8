-- The steps of critical paths, frame by frame. Thinning keeps whole paths, up to :limit steps: of the late frames
-- first, and among those of the longest.
WITH ranked AS (
	SELECT frame_id, is_whole(start_ns - :origin, start_ns + duration_ns - :origin) AS whole,
		sum(steps) OVER (ORDER BY late IS 1 DESC, duration_ns DESC, frame_id) AS steps_so_far
	FROM (SELECT frame_id, count(*) AS steps FROM frame_path WHERE run_id = :run GROUP BY frame_id)
		JOIN frames USING (frame_id)
	WHERE run_id = :run
)
SELECT frame_id, start_ns - :origin AS at, duration_ns, kind, pid, tid, job_id, process, thread,
	CASE WHEN NOT json_valid(waiters) THEN NULL WHEN json_type(waiters) = 'array' THEN waiters END AS waiters,
	culprit, culprit_thread, growth_ns, reason, function, calls
FROM frame_path
WHERE run_id = :run AND (:stride = 1 OR frame_id IN (SELECT frame_id FROM ranked WHERE whole OR steps_so_far <= :limit))
ORDER BY frame_id, start_ns
