-- Each process's share of all execution time, how long it waited behind others in the hardware
-- queues, and behind whom most. held_up_ns adds its waits for dependencies on others to that.
-- Work that no process was seen to submit has a row of its own.
-- A share is lowest when the process took its least time, and all others their most.
WITH pairs AS (
	SELECT coalesce(waiter, '(no owner)') AS waiter, coalesce(holder, '(no owner)') AS holder,
		sum(hw_queue_ns) AS pair_ns, total(shared_ns) AS shared_ns,
		sum(hw_queue_ns > 0 OR in_doubt) AS contended, coalesce(sum(dependency_ns), 0) AS dependency_ns
	FROM gpu_blocking
	WHERE run_id = ?1 AND (waiter IS NOT holder OR waiter_pid IS NOT holder_pid)
		AND (hw_queue_ns > 0 OR in_doubt OR dependency_ns > 0) AND off_gpu IS NOT 1
	GROUP BY 1, 2
), waits AS (
	SELECT waiter, holder, max(max(pair_ns, shared_ns)), sum(pair_ns) AS waited_ns,
		total(shared_ns) > 0 AS in_doubt
	FROM pairs WHERE contended GROUP BY waiter
), holdups AS (
	SELECT waiter AS held, holder AS held_up_by, max(max(pair_ns, shared_ns) + dependency_ns),
		sum(pair_ns + dependency_ns) AS held_up_ns, total(shared_ns) > 0 AS held_up_in_doubt
	FROM pairs GROUP BY waiter
), scopes AS (
	SELECT scope_kind, scope, jobs, exec_ns, busy, coalesce(exec_left_out, 0) AS left_out,
		coalesce(exec_low_ns, exec_ns) AS low, coalesce(exec_high_ns, exec_ns) AS high
	FROM gpu_summary WHERE run_id = ?1 AND scope_kind IN ('run', 'process')
), owned AS (
	SELECT scope, jobs, exec_ns, busy, left_out, low, high FROM scopes WHERE scope_kind = 'process'
), whole AS (
	SELECT * FROM scopes WHERE scope_kind = 'run'
), everyone AS (
	SELECT * FROM owned
	UNION ALL
	SELECT '(no owner)', jobs - (SELECT coalesce(sum(jobs), 0) FROM owned),
		exec_ns - (SELECT coalesce(sum(exec_ns), 0) FROM owned), NULL,
		max(left_out - (SELECT coalesce(sum(left_out), 0) FROM owned), 0),
		max(low - (SELECT coalesce(sum(low), 0) FROM owned), 0),
		max(high - (SELECT coalesce(sum(high), 0) FROM owned), 0)
	FROM whole
)
SELECT e.scope AS process, e.jobs, e.exec_ns, 1.0 * e.exec_ns / w.exec_ns AS share, e.busy,
	iif(in_doubt, nullif(waited_ns, 0), waited_ns) AS waited_ns, holder AS waited_behind,
	in_doubt AS waited_in_doubt, nullif(e.left_out, 0) AS exec_left_out,
	iif(e.left_out, e.low, NULL) AS exec_low_ns,
	iif(e.left_out AND w.high IS NOT w.exec_ns, e.high, NULL) AS exec_high_ns,
	iif(w.high IS NOT w.exec_ns, coalesce(1.0 * e.low / (e.low + w.high - e.high), 1), NULL) AS share_low,
	iif(w.high IS NOT w.exec_ns, coalesce(1.0 * e.high / (e.high + w.low - e.low), 0), NULL) AS share_high,
	iif(held_up_in_doubt, nullif(held_up_ns, 0), held_up_ns) AS held_up_ns, held_up_by, held_up_in_doubt
FROM everyone AS e CROSS JOIN whole AS w LEFT JOIN waits ON waiter = e.scope
LEFT JOIN holdups ON held = e.scope
WHERE e.jobs > 0 OR e.high > 0 ORDER BY e.low + e.high DESC, e.scope
