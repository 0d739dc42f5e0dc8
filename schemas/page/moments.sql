-- The moments that the report names, counted from the origin: a script's numbers lack the digits for that.
SELECT 'window' AS kind, NULL AS name, window_from_ns - :origin AS at, NULL AS job_id FROM runs WHERE run_id = :run
UNION ALL
SELECT 'end', NULL, last_ns - :origin, NULL FROM runs WHERE run_id = :run
UNION ALL
SELECT 'trigger', kind || coalesce(' (' || detail || ')', ''), ts_ns - :origin, job_id FROM triggers WHERE run_id = :run
