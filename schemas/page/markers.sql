-- One of each :stride markers of each process.
SELECT pid, tid, ts_ns - :origin AS at, iif(length(text) > 300, substr(text, 1, 300) || '...', text) AS text
FROM (SELECT *, row_number() OVER (PARTITION BY pid ORDER BY ts_ns) - 1 AS n FROM markers WHERE run_id = :run)
WHERE n % :stride = 0 OR is_whole(ts_ns - :origin, NULL)
