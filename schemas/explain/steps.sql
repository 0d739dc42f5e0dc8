-- The critical path of the frame ?2, with like steps summed. Each sum names the culprit with the most time, and
-- counts the stack samples that were taken during it, and those of them that are in its function.
WITH steps AS MATERIALIZED (
	SELECT rowid AS step, start_ns, duration_ns, tid, function FROM frame_path WHERE run_id = ?1 AND frame_id = ?2
),
-- Steps do not overlap, so a sample's step is the last that began before it. Windows find it, because a join of
-- the two lists would have no index.
placed AS (
	SELECT *, count(step) OVER (ORDER BY ts_ns, step IS NULL ROWS UNBOUNDED PRECEDING) AS place
	FROM (
		SELECT start_ns AS ts_ns, step, tid, function, NULL AS stack_id FROM steps
		UNION ALL SELECT ts_ns, NULL, tid, NULL, stack_id FROM stack_samples
		WHERE run_id = ?1 AND NOT blocked AND ts_ns >= (SELECT min(start_ns) FROM steps)
			AND ts_ns < (SELECT max(start_ns + duration_ns) FROM steps)
	)
),
sampled AS (
	SELECT step_id, sum(is_sample) AS samples, sum(is_sample AND EXISTS (SELECT 1 FROM stacks
		WHERE run_id = ?1 AND stack_id = own.stack_id AND function = step_function)) AS hits
	FROM (
		SELECT stack_id, max(step) OVER one AS step_id, max(function) OVER one AS step_function,
			step IS NULL AND tid IS max(iif(step IS NULL, NULL, tid)) OVER one AS is_sample
		FROM placed WINDOW one AS (PARTITION BY place)
	) AS own
	GROUP BY step_id
),
by_culprit AS (
	SELECT waiters, kind, pid, tid, reason, culprit, culprit_thread, process, thread, function, calls,
		sum(duration_ns) AS duration_ns, sum(growth_ns) AS growth_ns, sum(samples) AS samples, sum(hits) AS hits
	FROM sampled CROSS JOIN frame_path ON frame_path.rowid = step_id
	GROUP BY waiters, kind, pid, tid, reason, function, culprit, culprit_thread
)
-- The columns that are not grouped come from the row with the max().
SELECT waiters, kind, pid, tid, process, thread, sum(duration_ns) AS duration_ns, sum(growth_ns) AS growth_ns, reason,
	culprit, culprit_thread, max(iif(coalesce(culprit, culprit_thread) IS NULL, NULL, duration_ns)) AS culprit_ns,
	function, calls, nullif(sum(samples), 0) AS samples,
	iif(function IS NULL, NULL, sum(hits)) AS function_samples
FROM by_culprit GROUP BY waiters, kind, pid, tid, reason, function
