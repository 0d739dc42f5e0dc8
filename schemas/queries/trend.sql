-- One metric in each run, oldest first, beside one of the run's labels.
-- param metric: The metric, such as gpu.exec.p95
-- param scope=: A timeline, process, thread or span, or TIMELINE/PROCESS; empty for the whole run
-- param label=commit: The label to show
-- param only=: Only runs with this label, such as branch=main
-- empty: no run fits; "SELECT DISTINCT name, scope FROM metrics" lists the metrics and scopes
--
-- Each run costs look-ups by primary key only. A run without the metric has a NULL value.
-- Where the value leaves jobs out, low and high are what it can be with them.
-- As in `fenceline runs`, a run without a start time follows every run that was added before it.
SELECT r.run_id, r.name AS run, r.started_at, l.value AS label, m.value, m.unit, m.scope_kind,
	r.complete, m.left_out, m.low, m.high
FROM (
	SELECT run_id, name, started_at, complete,
		coalesce(started_at, max(started_at) OVER (ORDER BY run_id)) AS date
	FROM runs
) AS r
LEFT JOIN metrics AS m ON m.run_id = r.run_id AND m.name = :metric AND m.scope = :scope
LEFT JOIN run_labels AS l ON l.run_id = r.run_id AND l.key = :label
WHERE EXISTS (
	SELECT 1 FROM runs CROSS JOIN metrics USING (run_id)
	WHERE metrics.name = :metric AND scope = :scope
) AND (:only = '' OR r.run_id IN (
	SELECT run_id FROM run_labels
	WHERE key = substr(:only, 1, instr(:only, '=') - 1)
		AND value = substr(:only, instr(:only, '=') + 1)
))
ORDER BY r.date, r.run_id, m.scope_kind;
