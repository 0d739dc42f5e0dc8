-- Each process's share of all execution time, how long it waited behind others in the hardware
-- queues, and behind whom most. Work that no process was seen to submit has a row of its own.
WITH pairs AS (
	SELECT coalesce(waiter, '(no owner)') AS waiter, coalesce(holder, '(no owner)') AS holder,
		sum(hw_queue_ns) AS pair_ns
	FROM gpu_contention WHERE run_id = ?1 AND hw_queue_ns > 0 GROUP BY 1, 2
), waits AS (
	SELECT waiter, holder, max(pair_ns), sum(pair_ns) AS waited_ns FROM pairs GROUP BY waiter
), owned AS (
	SELECT scope, jobs, exec_ns, busy FROM gpu_summary WHERE run_id = ?1 AND scope_kind = 'process'
), whole AS (
	SELECT jobs, exec_ns FROM gpu_summary WHERE run_id = ?1 AND scope_kind = 'run'
), everyone AS (
	SELECT * FROM owned
	UNION ALL
	SELECT '(no owner)', jobs - (SELECT coalesce(sum(jobs), 0) FROM owned),
		exec_ns - (SELECT coalesce(sum(exec_ns), 0) FROM owned), NULL
	FROM whole
)
SELECT scope AS process, jobs, exec_ns, 1.0 * exec_ns / (SELECT exec_ns FROM whole) AS share, busy,
	waited_ns, holder AS waited_behind
FROM everyone LEFT JOIN waits ON waiter = scope WHERE jobs > 0 ORDER BY exec_ns DESC, scope
