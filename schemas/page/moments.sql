-- The moments that the report names, counted from the origin: a script's numbers lack the digits for that.
SELECT 'end' AS kind, NULL AS name, last_ns - :origin AS at FROM runs WHERE run_id = :run
UNION ALL
SELECT 'origin', CAST(:origin AS TEXT), 0
UNION ALL
SELECT 'start', NULL, first_ns - :origin FROM runs WHERE run_id = :run
UNION ALL
SELECT 'trigger', kind || coalesce(' (' || detail || ')', ''), ts_ns - :origin
FROM (SELECT * FROM triggers WHERE run_id = :run ORDER BY ts_ns LIMIT 1000)
