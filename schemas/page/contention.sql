-- Whose jobs waited behind whose, by name, the longest wait first. A job that waited behind two
-- processes of one name is two waits; then `jobs` is NULL.
WITH pairs AS (
	SELECT waiter, holder, sum(jobs) AS waits, count(DISTINCT coalesce(holder_pid, -1)) AS holders,
		sum(hw_queue_ns) AS hw_queue_ns
	FROM gpu_contention WHERE run_id = :run AND hw_queue_ns > 0 GROUP BY waiter, holder
)
SELECT waiter, holder, iif(holders = 1, waits, NULL) AS jobs, holders, hw_queue_ns
FROM pairs ORDER BY hw_queue_ns DESC LIMIT 3
