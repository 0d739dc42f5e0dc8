-- The longest of each :stride spans of a thread.
SELECT pid, tid, process, thread, substr(name, 1, 300) AS name, start_ns - :origin AS at, max(duration_ns) AS duration_ns
FROM (SELECT *, row_number() OVER (PARTITION BY tid ORDER BY start_ns) - 1 AS n FROM spans WHERE run_id = :run AND start_ns IS NOT NULL)
GROUP BY tid, thin_group(n, :stride, start_ns - :origin, start_ns + duration_ns - :origin)
