-- Who held the GPU: each process's execution time, and its share of the run's.
-- empty: the runs hold no finished GPU jobs; "fenceline report" says what was recorded
--
-- exec_ns and share leave out the jobs whose execution is in doubt; exec_low_ns and exec_high_ns count
-- them. The driver's own jobs are those of "(driver)". Those with no known owner have a NULL process.
WITH scopes AS (
	SELECT run_id, scope_kind, scope,
		CAST(max(iif(name = 'gpu.jobs', value, NULL)) AS INTEGER) AS jobs,
		CAST(max(iif(name = 'gpu.time', value, NULL)) AS INTEGER) AS exec_ns,
		max(iif(name = 'gpu.busy', value, NULL)) AS busy,
		CAST(max(iif(name = 'gpu.suspect', value, NULL)) AS INTEGER) AS suspect_jobs,
		max(iif(name = 'gpu.time', coalesce(left_out, 0), NULL)) AS left_out,
		CAST(max(iif(name = 'gpu.time', coalesce(low, value), NULL)) AS INTEGER) AS low,
		CAST(max(iif(name = 'gpu.time', coalesce(high, iif(left_out, NULL, value)), NULL)) AS INTEGER) AS high
	FROM metrics
	WHERE name IN ('gpu.jobs', 'gpu.time', 'gpu.busy', 'gpu.suspect')
		AND scope_kind IN ('run', 'process')
	GROUP BY run_id, scope_kind, scope
), signed AS (
	SELECT *, iif(scope_kind = 'run', 1, -1) AS sign FROM scopes
), holders AS (
	SELECT run_id, scope AS process, jobs, exec_ns, busy, suspect_jobs, left_out, low, high
	FROM scopes WHERE scope_kind = 'process'
	UNION ALL
	SELECT run_id, NULL, sum(sign * jobs), iif(sum(sign * jobs) > 0, sum(sign * exec_ns), NULL),
		NULL, sum(sign * suspect_jobs), sum(sign * left_out), sum(sign * low),
		iif(count(high) = count(low), sum(sign * high), NULL)
	FROM signed GROUP BY run_id
)
SELECT run_id, name AS run, process, jobs, exec_ns,
	round(1.0 * exec_ns / sum(exec_ns) OVER (PARTITION BY run_id), 6) AS share,
	round(busy, 6) AS busy, suspect_jobs, nullif(left_out, 0) AS left_out,
	iif(left_out, low, NULL) AS exec_low_ns, iif(left_out, high, NULL) AS exec_high_ns
FROM holders JOIN runs USING (run_id)
WHERE jobs + suspect_jobs > 0 OR high > 0
ORDER BY run_id, coalesce(high, exec_ns) DESC, process;
