-- Tells SQLite's planner, in any program, that a run has many rows and that a time has few. It then
-- searches an index by time even where a join omits run_id, and does not read a run's frames or jobs
-- again for each sample. The figures are fixed, since measuring them would read the whole database at
-- each export. They are the rows in all, and then the rows that share each further column of the index.

ANALYZE sqlite_master; -- This creates sqlite_stat1.
INSERT INTO sqlite_stat1
SELECT tbl_name, name, iif(name GLOB '*_by_length', '1000000 2000 200 1', '1000000 2000 1')
FROM sqlite_master
WHERE (name GLOB '*_by_time' OR name GLOB '*_by_length' OR name IN ('frames', 'gpu_jobs', 'frame_path_by_frame'))
	AND name NOT IN (SELECT idx FROM sqlite_stat1 WHERE idx NOT NULL);
ANALYZE sqlite_master; -- This loads it.
