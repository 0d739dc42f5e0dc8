-- One metric for each value of a label, such as each commit, in the order of their first runs.
-- param metric: The metric, such as gpu.exec.p95
-- param scope=: A timeline, process, thread or span, or TIMELINE/PROCESS; empty for the whole run
-- param label=commit: The label to summarize by
-- param only=: Only runs with this label, such as branch=main
-- empty: no run has that label and metric; "SELECT DISTINCT key FROM run_labels" lists the labels
--
-- It is the same in SQLite, DuckDB and Spark. Every run counts, and `flawed` says how many of them
-- were damaged or incomplete, or had a command that failed. `bounded` leave jobs or frames out.
SELECT l.value AS label, min(r.started_at) AS first_run, count(m.value) AS runs,
	avg(m.value) AS mean, min(m.value) AS least, max(m.value) AS most, m.unit, m.scope_kind,
	count(CASE WHEN r.damaged = 1 OR r.complete = 0 OR e.value <> '0' THEN 1 END) AS flawed,
	count(CASE WHEN m.left_out > 0 THEN 1 END) AS bounded
FROM runs AS r
CROSS JOIN run_labels AS l
CROSS JOIN metrics AS m
LEFT JOIN run_info AS e ON e.run_id = r.run_id AND e.key = 'exit_status'
WHERE l.run_id = r.run_id AND l.key = :label
	AND m.run_id = r.run_id AND m.name = :metric AND m.scope = :scope
	AND (:only = '' OR r.run_id IN (SELECT run_id FROM run_labels WHERE key || '=' || value = :only))
GROUP BY l.value, m.unit, m.scope_kind
ORDER BY coalesce(min(r.started_at), ''), min(r.run_id), m.scope_kind;
