-- One of each :stride flips of each display.
SELECT device, crtc, seq, pid, ts_ns - :origin AS at
FROM (SELECT *, row_number() OVER (PARTITION BY device, crtc ORDER BY ts_ns) - 1 AS n FROM flips WHERE run_id = :run)
WHERE n % :stride = 0 OR is_whole(ts_ns - :origin, NULL)
