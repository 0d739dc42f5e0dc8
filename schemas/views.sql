-- Indexes and views over tables.sql. Views use nothing that stock sqlite3 lacks.
-- This file also runs after each migration, which first drops the views that it names.

CREATE INDEX IF NOT EXISTS runs_by_uuid ON runs (uuid);
CREATE INDEX IF NOT EXISTS run_labels_by_value ON run_labels (key, value);

-- One run's rows are found without reading another's. Rows arrive by run and nearly in time order,
-- so each of these only grows at its end.
CREATE INDEX IF NOT EXISTS notes_by_run ON notes (run_id);
CREATE INDEX IF NOT EXISTS gaps_by_run ON gaps (run_id);
CREATE INDEX IF NOT EXISTS event_counts_by_run ON event_counts (run_id);
CREATE INDEX IF NOT EXISTS gpu_dependencies_by_run ON gpu_dependencies (run_id);
CREATE INDEX IF NOT EXISTS fence_waits_by_run ON fence_waits (run_id);
CREATE INDEX IF NOT EXISTS gpu_blocking_by_run ON gpu_blocking (run_id);
CREATE INDEX IF NOT EXISTS thread_totals_by_run ON thread_totals (run_id);
CREATE INDEX IF NOT EXISTS series_by_run ON series (run_id);
CREATE INDEX IF NOT EXISTS counter_totals_by_run ON counter_totals (run_id);
CREATE INDEX IF NOT EXISTS frames_by_run ON frames (run_id);
CREATE INDEX IF NOT EXISTS cpu_slices_by_run ON cpu_slices (run_id);
CREATE INDEX IF NOT EXISTS thread_samples_by_time ON thread_samples (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS polls_by_time ON polls (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS counter_samples_by_time ON counter_samples (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS register_samples_by_time ON register_samples (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS sensor_samples_by_time ON sensor_samples (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS vblanks_by_time ON vblanks (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS markers_by_time ON markers (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS trace_events_by_time ON trace_events (run_id, ts_ns);

-- Left to guess, SQLite takes a run for ten rows, and joins two tables by reading all of a run for
-- each row. With these sizes it builds an index for the join. ANALYZE creates, then loads, the table.
ANALYZE sqlite_master;
INSERT INTO sqlite_stat1
SELECT tbl_name, name, iif(name GLOB '*_by_time', '1000000 50000 4', '1000000 50000')
FROM sqlite_master
WHERE type = 'index' AND name IN (tbl_name || '_by_run', tbl_name || '_by_time')
AND name NOT IN (SELECT idx FROM sqlite_stat1 WHERE idx IS NOT NULL);
ANALYZE sqlite_master;

CREATE VIEW gpu_summary AS -- The main GPU metrics of each scope, side by side.
SELECT
	run_id, -- The run
	scope_kind, -- run, timeline, process or timeline/process
	scope, -- As in metrics
	CAST(max(iif(name = 'gpu.jobs', value, NULL)) AS INTEGER) AS jobs, -- Complete jobs that are not suspect
	max(iif(name = 'gpu.busy', value, NULL)) AS busy, -- Share of the window spent executing, 0 to 1
	CAST(max(iif(name = 'gpu.time', value, NULL)) AS INTEGER) AS exec_ns, -- Total execution time (ns)
	CAST(max(iif(name = 'gpu.latency.p50', value, NULL)) AS INTEGER) AS latency_p50_ns, -- Median latency (ns)
	CAST(max(iif(name = 'gpu.latency.p95', value, NULL)) AS INTEGER) AS latency_p95_ns, -- 95th percentile (ns)
	CAST(max(iif(name = 'gpu.latency.p99', value, NULL)) AS INTEGER) AS latency_p99_ns, -- 99th percentile (ns)
	CAST(max(iif(name = 'gpu.latency.max', value, NULL)) AS INTEGER) AS latency_max_ns -- Longest latency (ns)
FROM metrics WHERE name GLOB 'gpu.*' GROUP BY run_id, scope_kind, scope;

CREATE VIEW gpu_contention AS -- For each pair of processes, how long one waited while the other executed.
SELECT
	run_id, -- The run
	waiter_pid, -- The process whose jobs waited
	waiter, -- Its name
	holder_pid, -- The other process, whose jobs executed meanwhile
	holder, -- Its name
	sum(jobs) AS jobs, -- Jobs that waited so in a hardware queue
	sum(hw_queue_ns) AS hw_queue_ns, -- Total of such time in hardware queues (ns)
	sum(sw_queue_ns) AS sw_queue_ns -- The same in software queues, where it need not be the cause (ns)
FROM gpu_blocking WHERE waiter IS NOT holder OR waiter_pid IS NOT holder_pid
GROUP BY run_id, waiter_pid, waiter, holder_pid, holder;
