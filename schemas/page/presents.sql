-- One of each :stride presents of each process.
SELECT pid, tid, process, api, swapchain, ts_ns - :origin AS at, duration_ns
FROM (SELECT *, row_number() OVER (PARTITION BY pid ORDER BY ts_ns) - 1 AS n FROM presents WHERE run_id = :run)
WHERE n % :stride = 0 OR is_whole(ts_ns - :origin, ts_ns + duration_ns - :origin)
