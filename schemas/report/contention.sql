-- Whose jobs waited behind whose, by name: the ten longest waits. A job that waited behind two
-- processes of one name would be counted twice, so `jobs` is then NULL. A pair that shared an engine
-- in an unknown way ranks by that time, since it may have no estimate of a wait.
WITH pairs AS (
	SELECT waiter, holder, sum(jobs) AS waits, count(DISTINCT coalesce(holder_pid, -1)) AS holders,
		sum(hw_queue_ns) AS hw_queue_ns, max(in_doubt) AS in_doubt, sum(shared_ns) AS shared_ns
	FROM gpu_blocking
	WHERE run_id = ?1 AND (waiter IS NOT holder OR waiter_pid IS NOT holder_pid)
		AND (hw_queue_ns > 0 OR in_doubt) AND off_gpu IS NOT 1
	GROUP BY waiter, holder
)
SELECT waiter, holder, iif(holders = 1, waits, NULL) AS jobs, holders, hw_queue_ns, in_doubt, shared_ns
FROM pairs ORDER BY max(hw_queue_ns, coalesce(shared_ns, 0)) DESC, hw_queue_ns DESC, waiter, holder LIMIT 10
