-- Stack samples. Thinning keeps the first of each :stride of a thread and event, with the weight of them all.
SELECT min(ts_ns) - :origin AS at, pid, tid, process, thread, event, sum(weight) AS weight, blocked, stack_id, cut,
	count(*) AS count
FROM (
	SELECT *, row_number() OVER (PARTITION BY tid, event, blocked ORDER BY ts_ns) - 1 AS n
	FROM stack_samples WHERE run_id = :run
)
GROUP BY tid, event, blocked, thin_group(n, :stride, ts_ns - :origin, NULL) ORDER BY 1
