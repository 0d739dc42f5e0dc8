-- Where each run's threads slept longest: the innermost call outside the kernel and the C library.
-- param limit=10: Rows for each run
-- empty: the runs hold no stacks of blocked threads; record with --stacks, as root or with CAP_PERFMON
--
-- Only sampled sleeps count. `untimed` of them have no known length.
WITH calls AS (
	SELECT run_id, stack_id, min(depth), function, module FROM stacks WHERE NOT is_system GROUP BY run_id, stack_id
), sums AS (
	SELECT run_id, process, thread, function, module, count(*) AS sleeps, sum(weight IS NULL) AS untimed,
		sum(weight) AS asleep_ns, max(weight) AS longest_ns
	FROM stack_samples LEFT JOIN calls USING (run_id, stack_id) WHERE blocked
	GROUP BY run_id, process, thread, function, module
), ranked AS (
	SELECT *, row_number() OVER (PARTITION BY run_id
		ORDER BY asleep_ns DESC, sleeps DESC, process, thread, function, module) AS place
	FROM sums
)
SELECT s.run_id, r.name AS run, process, thread, function, module, sleeps, untimed, asleep_ns, longest_ns
FROM ranked AS s JOIN runs AS r USING (run_id) WHERE place <= :limit
ORDER BY s.run_id, place;
