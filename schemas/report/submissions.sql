-- Each process's measured GPU time. Elapsed time may hold others' work, so the program's own has
-- bounds, which are NULL where it is exact.
WITH figures AS (
	SELECT scope,
		CAST(max(value) FILTER (WHERE name = 'gpu.submissions') AS INTEGER) AS submissions,
		CAST(max(value) FILTER (WHERE name = 'gpu.untimed') AS INTEGER) AS untimed,
		CAST(max(value) FILTER (WHERE name = 'gpu.shared') AS INTEGER) AS shared,
		max(left_out) AS left_out,
		CAST(max(value) FILTER (WHERE name = 'gpu.elapsed.total') AS INTEGER) AS own_ns,
		CAST(max(low) FILTER (WHERE name = 'gpu.elapsed.total') AS INTEGER) AS own_low_ns,
		CAST(max(high) FILTER (WHERE name = 'gpu.elapsed.total') AS INTEGER) AS own_high_ns,
		CAST(max(value) FILTER (WHERE name = 'gpu.elapsed.p95') AS INTEGER) AS own_p95_ns,
		CAST(max(low) FILTER (WHERE name = 'gpu.elapsed.p95') AS INTEGER) AS own_p95_low_ns,
		CAST(max(high) FILTER (WHERE name = 'gpu.elapsed.p95') AS INTEGER) AS own_p95_high_ns
	FROM metrics WHERE run_id = ?1 AND scope_kind = 'process' AND name GLOB 'gpu.*' GROUP BY scope
), company AS (
	SELECT process, shared_with, max(iif(shared_with IS NULL, -1, submissions)),
		count(shared_with) AS others, CAST(total(elapsed_ns) AS INTEGER) AS elapsed_ns
	FROM gpu_sharing WHERE run_id = ?1 GROUP BY process
)
SELECT scope AS process, submissions, untimed, elapsed_ns, shared, shared_with, others, left_out,
	own_ns, own_low_ns, own_high_ns, own_p95_ns, own_p95_low_ns, own_p95_high_ns
FROM figures LEFT JOIN company ON company.process = scope
WHERE submissions > 0 ORDER BY elapsed_ns DESC, scope
