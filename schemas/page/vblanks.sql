-- One of each :stride vblanks of each display.
SELECT crtc, seq, ts_ns - :origin AS at
FROM (SELECT *, row_number() OVER (PARTITION BY crtc ORDER BY ts_ns) - 1 AS n FROM vblanks WHERE run_id = :run)
WHERE n % :stride = 0 OR is_whole(ts_ns - :origin, NULL)
