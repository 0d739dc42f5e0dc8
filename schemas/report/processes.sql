-- Each process's share of all execution time, and the other process that it waited behind longest
-- in the hardware queues. A holder without a name is work that no process was seen to submit.
WITH pairs AS (
	SELECT waiter, coalesce(holder, '(no owner)') AS holder, sum(hw_queue_ns) AS waited_ns
	FROM gpu_contention WHERE run_id = ?1 AND hw_queue_ns > 0 GROUP BY 1, 2
), worst AS (
	SELECT waiter, holder, max(waited_ns) AS waited_ns FROM pairs GROUP BY waiter
)
SELECT scope AS process, jobs, exec_ns,
	exec_ns / (SELECT value FROM metrics WHERE run_id = ?1 AND name = 'gpu.time' AND scope = '') AS share,
	busy, waited_ns, holder AS waited_behind
FROM gpu_summary LEFT JOIN worst ON waiter = scope
WHERE run_id = ?1 AND scope_kind = 'process' ORDER BY exec_ns DESC, scope
