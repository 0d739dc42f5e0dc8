-- For each ring, the job that had been stuck on it longest when the run ended. The metric gpu.stuck
-- says for how long, and the narrower scope that has the same value names the job's process. A ring
-- without a name has no scope of its own, so its job is seen only in the figure for the whole run.
WITH stuck AS NOT MATERIALIZED (
	SELECT scope_kind, scope, value FROM metrics WHERE run_id = ?1 AND name = 'gpu.stuck' AND value > 0
), jobs AS (
	SELECT scope AS timeline, value, (
		-- '0' is the character after '/', so this is the range of scopes that begin with 'RING/'.
		SELECT substr(scope, length(ring.scope) + 2) FROM stuck
		WHERE scope_kind = 'timeline/process' AND value = ring.value
			AND scope > ring.scope || '/' AND scope < ring.scope || '0'
	) AS process
	FROM stuck AS ring WHERE scope_kind = 'timeline'
	UNION ALL
	SELECT NULL, value, (SELECT scope FROM stuck WHERE scope_kind = 'process' AND value = whole.value)
	FROM stuck AS whole
	WHERE scope_kind = 'run' AND value NOT IN (SELECT value FROM stuck WHERE scope_kind = 'timeline')
)
SELECT timeline, process, (SELECT last_ns FROM runs WHERE run_id = ?1) - CAST(value AS INTEGER) AS run_ns,
	CAST(value AS INTEGER) AS stuck_ns
FROM jobs ORDER BY value DESC, timeline
