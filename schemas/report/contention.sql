-- Whose jobs waited behind whose, by name: the ten longest waits. A job that waited behind two
-- processes of one name would be counted twice, so `jobs` is then NULL.
WITH pairs AS (
	SELECT waiter, holder, sum(jobs) AS waits, count(DISTINCT coalesce(holder_pid, -1)) AS holders,
		sum(hw_queue_ns) AS hw_queue_ns
	FROM gpu_contention WHERE run_id = ?1 AND hw_queue_ns > 0 GROUP BY waiter, holder
)
SELECT waiter, holder, iif(holders = 1, waits, NULL) AS jobs, holders, hw_queue_ns
FROM pairs ORDER BY hw_queue_ns DESC, waiter, holder LIMIT 10
