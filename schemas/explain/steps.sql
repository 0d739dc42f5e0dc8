-- The critical path of the frame ?2, with like steps summed. Each sum names the culprit with the most time, and
-- counts the stack samples that were taken during it, and those of them that are in its function.
WITH steps AS MATERIALIZED (SELECT * FROM frame_path WHERE run_id = ?1 AND frame_id = ?2),
-- Steps do not overlap, so a sample's step is the last that began before it.
placed AS (
	SELECT tid, stack_id, max(step_ns) OVER (ORDER BY ts_ns, step_ns IS NULL ROWS UNBOUNDED PRECEDING) AS step_ns
	FROM (
		SELECT start_ns AS ts_ns, start_ns AS step_ns, NULL AS tid, NULL AS stack_id FROM steps
		UNION ALL SELECT ts_ns, NULL, tid, stack_id FROM stack_samples
		WHERE run_id = ?1 AND NOT blocked AND ts_ns >= (SELECT min(start_ns) FROM steps)
			AND ts_ns < (SELECT max(start_ns + duration_ns) FROM steps)
	)
),
sampled AS MATERIALIZED (
	SELECT step_ns, count(*) AS samples, sum(EXISTS (SELECT 1 FROM stacks
		WHERE run_id = ?1 AND stack_id = placed.stack_id AND function = steps.function)) AS hits
	FROM placed JOIN steps ON steps.start_ns = step_ns AND steps.tid = placed.tid GROUP BY step_ns
),
by_culprit AS (
	SELECT waiters, kind, pid, tid, reason, culprit, culprit_thread, process, thread, function, calls,
		sum(duration_ns) AS duration_ns, sum(growth_ns) AS growth_ns, sum(samples) AS samples, sum(hits) AS hits
	FROM steps LEFT JOIN sampled ON step_ns = start_ns
	GROUP BY waiters, kind, pid, tid, reason, function, culprit, culprit_thread
)
-- The columns that are not grouped come from the row with the max().
SELECT waiters, kind, pid, tid, process, thread, sum(duration_ns) AS duration_ns, sum(growth_ns) AS growth_ns, reason,
	culprit, culprit_thread, max(iif(coalesce(culprit, culprit_thread) IS NULL, NULL, duration_ns)) AS culprit_ns,
	function, calls, sum(samples) AS samples, iif(function IS NULL, NULL, sum(hits)) AS function_samples
FROM by_culprit GROUP BY waiters, kind, pid, tid, reason, function
