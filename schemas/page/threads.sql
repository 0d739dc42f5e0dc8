-- Each thread's share of a CPU. Thinning averages :stride intervals.
SELECT printf('%s (%d)', coalesce(t.thread, 'thread'), tid) AS name, t.process AS instance, 'share' AS unit,
	min(ts_ns - interval_ns) - :origin AS "from", max(ts_ns) - :origin AS "to",
	round(1.0 * sum(coalesce(s.cpu_ns, s.user_ns + s.system_ns)) / (max(ts_ns) - min(ts_ns - interval_ns)), 4) AS value,
	NULL AS exact
FROM (
	SELECT *, row_number() OVER (PARTITION BY tid ORDER BY ts_ns) - 1 AS n
	FROM thread_samples WHERE run_id = :run AND interval_ns > 0
) AS s LEFT JOIN (SELECT tid, thread, process, max(cpu_ns) FROM thread_totals WHERE run_id = :run GROUP BY tid) AS t USING (tid)
GROUP BY tid, thin_group(n, :stride, ts_ns - interval_ns - :origin, ts_ns - :origin)
