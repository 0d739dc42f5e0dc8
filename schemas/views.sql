-- Indexes and views over tables.sql. Views use nothing that stock sqlite3 lacks.
-- This file also runs after each migration, which first drops the views that it names.

CREATE INDEX IF NOT EXISTS runs_by_uuid ON runs (uuid);
CREATE INDEX IF NOT EXISTS runs_by_start ON runs (started_at);
CREATE INDEX IF NOT EXISTS run_labels_by_value ON run_labels (key, value);
CREATE INDEX IF NOT EXISTS gaps_by_run ON gaps (run_id);

CREATE VIEW gpu_summary AS -- The main GPU metrics of each scope, side by side.
SELECT
	run_id, -- The run
	scope_kind, -- run, timeline, process or timeline/process
	scope, -- As in metrics
	CAST(max(iif(name = 'gpu.jobs', value, NULL)) AS INTEGER) AS jobs, -- Jobs that executed and ended
	max(iif(name = 'gpu.busy', value, NULL)) AS busy, -- Share of the window with a job on an engine, 0 to 1
	CAST(max(iif(name = 'gpu.time', value, NULL)) AS INTEGER) AS exec_ns, -- Total execution time of the jobs for which it is sure (ns)
	CAST(max(iif(name = 'gpu.latency.p50', value, NULL)) AS INTEGER) AS latency_p50_ns, -- Median latency (ns)
	CAST(max(iif(name = 'gpu.latency.p95', value, NULL)) AS INTEGER) AS latency_p95_ns, -- 95th percentile (ns)
	CAST(max(iif(name = 'gpu.latency.p99', value, NULL)) AS INTEGER) AS latency_p99_ns, -- 99th percentile (ns)
	CAST(max(iif(name = 'gpu.latency.max', value, NULL)) AS INTEGER) AS latency_max_ns, -- Longest latency (ns)
	max(iif(name = 'gpu.time', left_out, NULL)) AS exec_left_out, -- Jobs that exec_ns leaves out; NULL if none
	CAST(max(iif(name = 'gpu.time', low, NULL)) AS INTEGER) AS exec_low_ns, -- The least that it can be with those (ns)
	CAST(max(iif(name = 'gpu.time', high, NULL)) AS INTEGER) AS exec_high_ns -- The most that it can be (ns)
FROM metrics WHERE name GLOB 'gpu.*' AND name NOT GLOB 'gpu.elapsed.*'
	AND name NOT IN ('gpu.submissions', 'gpu.untimed', 'gpu.shared')
GROUP BY run_id, scope_kind, scope;

CREATE VIEW gpu_contention AS -- For each pair of processes, how long one waited while the other executed.
SELECT
	run_id, -- The run
	waiter_pid, -- The process whose jobs waited
	waiter, -- Its name
	holder_pid, -- The other process, whose jobs executed meanwhile
	holder, -- Its name
	sum(jobs) AS jobs, -- Jobs that waited so in a hardware queue
	sum(hw_queue_ns) AS hw_queue_ns, -- Total of such time in hardware queues (ns)
	sum(sw_queue_ns) AS sw_queue_ns, -- The same in software queues, where it need not be the cause (ns)
	max(in_doubt) AS in_doubt, -- 1 if the two shared an engine in an unknown way, so that those times are estimates
	sum(shared_ns) AS shared_ns -- Total time for which they shared one so (ns)
FROM gpu_blocking WHERE waiter IS NOT holder OR waiter_pid IS NOT holder_pid
GROUP BY run_id, waiter_pid, waiter, holder_pid, holder;
