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
FROM gpu_blocking WHERE (waiter IS NOT holder OR waiter_pid IS NOT holder_pid)
	AND (coalesce(dependent_jobs, 0) = 0 OR hw_queue_ns > 0 OR sw_queue_ns > 0 OR in_doubt)
GROUP BY run_id, waiter_pid, waiter, holder_pid, holder;

-- An interval that overlaps a moment began at most longest_ns before it, so with the indexes by length
-- a join reads one short range for each class. Of the intervals that follow one another on a CPU or in a
-- thread, at most ten in each class are read in vain, however long the longest is.
CREATE VIEW duration_classes AS -- Durations by their number of digits, for fast joins of intervals.
SELECT
	run_id, -- The run
	column1 AS digits, -- length(duration_ns)
	CAST(substr('999999999999999999', 1, column1) AS INTEGER) AS longest_ns -- The longest such duration (ns)
FROM runs, (VALUES (1), (2), (3), (4), (5), (6), (7), (8), (9), (10), (11), (12), (13), (14), (15), (16), (17), (18));

CREATE VIEW periods AS -- Every frame, and every span whose duration is known.
SELECT
	run_id, -- The run
	'frame' AS kind, -- frame or span
	frame_id AS id, -- frames.frame_id, or the rowid in spans
	process AS name, -- The frame's process, or the span's name
	NULL AS depth, -- As in spans
	suspect, -- 1 if events may be missing from it
	start_ns, -- When it began (ns)
	duration_ns, -- How long it took (ns)
	coalesce(pid, process) AS owner -- The frame's pid, or else its process; the span's tid
FROM frames
UNION ALL
SELECT run_id, 'span', rowid, name, depth,
	EXISTS (SELECT 1 FROM gaps AS g WHERE g.run_id = s.run_id AND source IN ('trace', 'start', 'log', 'switches')
		AND coalesce(from_ns < start_ns + duration_ns, 1) AND coalesce(to_ns > start_ns, 1)),
	start_ns, duration_ns, tid
FROM spans AS s WHERE duration_ns NOT NULL;

CREATE VIEW period_threads AS -- The rows of frame_threads and span_threads together.
SELECT
	p.run_id AS run_id, -- The run
	p.kind AS kind, -- As in periods
	p.id AS id, -- As in periods
	p.name AS name, -- As in periods
	p.depth AS depth, -- As in periods
	p.suspect AS suspect, -- As in periods
	p.start_ns AS start_ns, -- As in periods (ns)
	p.duration_ns AS duration_ns, -- As in periods (ns)
	max(s.pid) AS pid, -- As in frame_threads
	s.tid AS tid, -- As in frame_threads
	s.thread AS thread, -- As in frame_threads
	sum(min(s.start_ns + s.duration_ns, p.start_ns + p.duration_ns) - max(s.start_ns, p.start_ns)) AS cpu_ns, -- As in frame_threads (ns)
	count(*) AS slices -- As in frame_threads
FROM periods AS p CROSS JOIN duration_classes AS c CROSS JOIN cpu_slices AS s
WHERE c.run_id = p.run_id AND s.run_id = p.run_id AND length(s.duration_ns) = c.digits
	AND s.start_ns > p.start_ns - c.longest_ns AND s.start_ns < p.start_ns + p.duration_ns
	AND s.start_ns + s.duration_ns > p.start_ns
GROUP BY p.run_id, p.kind, p.id, s.tid, s.thread;

CREATE VIEW frame_threads AS -- Who ran during each frame, in any process, from cpu_slices. An export needs --events.
SELECT
	run_id, -- The run
	id AS frame_id, -- The frame
	suspect, -- As in frames
	start_ns, -- When the frame began (ns)
	duration_ns, -- How long it took (ns)
	pid, -- The process of a thread that ran
	tid, -- The thread
	thread, -- Its name; a thread that changed its name has a row for each
	cpu_ns, -- Its time on a CPU within the frame, without slices that lack one of their switches (ns)
	slices -- How many slices that is from
FROM period_threads WHERE kind = 'frame';

CREATE VIEW span_threads AS -- Who ran during each span, in any process, from cpu_slices. An export needs --events.
SELECT
	run_id, -- The run
	id AS span_id, -- The rowid in spans
	name AS span, -- The span's name
	depth, -- As in spans; a span includes those inside it
	suspect, -- 1 if events may be missing from it, so that slices and jobs may be too
	start_ns, -- When the span began (ns)
	duration_ns, -- How long it took (ns)
	pid, -- The process of a thread that ran
	tid, -- The thread
	thread, -- Its name; a thread that changed its name has a row for each
	cpu_ns, -- Its time on a CPU within the span, without slices that lack one of their switches (ns)
	slices -- How many slices that is from
FROM period_threads WHERE kind = 'span';

-- Samples of the usual length are found by time. The few that are far longer, as after a stall, are
-- each tried against every period, so that they do not widen the search for the rest.
-- SQLite carries a query's choice of run through windows, but not through GROUP BY or into a WITH table
-- that is used twice. So `u` is spelled twice, and the sums here and in period_gpu are windows.
CREATE VIEW period_counters AS -- The rows of frame_counters and span_counters together.
WITH pairs AS (
	SELECT p.*, s.name AS counter, ts_ns, interval_ns, value, enabled_ns, running_ns
	FROM (SELECT run_id, CAST(2 * avg(interval_ns) AS INTEGER) AS longest_ns FROM counter_samples GROUP BY run_id) AS u
	CROSS JOIN periods AS p CROSS JOIN counter_samples AS s
	WHERE p.run_id = u.run_id AND s.run_id = p.run_id AND interval_ns <= longest_ns
		AND ts_ns > start_ns AND ts_ns < start_ns + duration_ns + longest_ns
	UNION ALL
	SELECT p.*, s.name, ts_ns, interval_ns, value, enabled_ns, running_ns
	FROM (SELECT run_id, CAST(2 * avg(interval_ns) AS INTEGER) AS longest_ns FROM counter_samples GROUP BY run_id) AS u
	CROSS JOIN counter_samples AS s CROSS JOIN periods AS p
	WHERE p.run_id = u.run_id AND s.run_id = u.run_id AND interval_ns > longest_ns AND ts_ns > start_ns
), shares AS (
	SELECT *, min(ts_ns, start_ns + duration_ns) - max(ts_ns - interval_ns, start_ns) AS overlap_ns FROM pairs
), sums AS (
	SELECT run_id, kind, id, name, depth, suspect, start_ns, duration_ns, counter, row_number() OVER w AS number,
		sum(1.0 * value * overlap_ns / interval_ns) OVER w AS amount,
		sum(iif(value IS NULL, 0, overlap_ns)) OVER w AS covered_ns, max(interval_ns) OVER w AS resolution_ns,
		sum(1.0 * running_ns * overlap_ns / interval_ns) OVER w
			/ sum(1.0 * enabled_ns * overlap_ns / interval_ns) OVER w AS running
	FROM shares WHERE overlap_ns > 0 WINDOW w AS (PARTITION BY run_id, kind, id, counter)
), counted AS (
	SELECT run_id, name, count(DISTINCT quote(pmu) || ',' || quote(instance)) AS instances
	FROM counter_samples GROUP BY run_id, name
)
SELECT
	p.run_id AS run_id, -- The run
	p.kind AS kind, -- As in periods
	p.id AS id, -- As in periods
	p.name AS name, -- As in periods
	p.depth AS depth, -- As in periods
	p.suspect AS suspect, -- As in periods
	p.start_ns AS start_ns, -- As in periods (ns)
	p.duration_ns AS duration_ns, -- As in periods (ns)
	p.counter AS counter, -- As in frame_counters
	iif(p.covered_ns = p.duration_ns * n.instances, p.amount, NULL) AS estimate, -- As in frame_counters
	t.unit AS unit, -- As in frame_counters
	1.0 * p.covered_ns / p.duration_ns / n.instances AS covered, -- As in frame_counters
	p.amount AS covered_estimate, -- As in frame_counters
	p.running AS running, -- As in frame_counters
	p.resolution_ns AS resolution_ns -- As in frame_counters (ns)
FROM sums AS p JOIN counted AS n ON n.run_id = p.run_id AND n.name = p.counter
-- A name without a total is shared by the unnamed events of several groups.
JOIN counter_totals AS t ON t.run_id = p.run_id AND t.name = p.counter WHERE p.number = 1;

CREATE VIEW frame_counters AS -- Estimates of each counter during each frame: every sample is shared out evenly over its interval.
SELECT
	run_id, -- The run
	id AS frame_id, -- The frame
	suspect, -- As in frames
	start_ns, -- When the frame began (ns)
	duration_ns, -- How long it took (ns)
	counter, -- The event
	estimate, -- Its change, over all the CPUs, boxes or tasks that were counted; NULL unless covered is 1
	unit, -- Unit of the estimates; NULL for a plain count
	covered, -- Share of the frame for which there are values, averaged over those instances (0 to 1)
	covered_estimate, -- The change in that share alone
	running, -- Share of its enabled time in which it counted; less if it was multiplexed, or is for one kind of core (0 to 1)
	resolution_ns -- The longest interval of those samples; a shorter frame only gets the rate around it (ns)
FROM period_counters WHERE kind = 'frame';

CREATE VIEW span_counters AS -- Estimates of each counter during each span: every sample is shared out evenly over its interval.
SELECT
	run_id, -- The run
	id AS span_id, -- The rowid in spans
	name AS span, -- The span's name
	depth, -- As in spans; a span includes those inside it
	suspect, -- 1 if events may be missing from it, so that slices and jobs may be too
	start_ns, -- When the span began (ns)
	duration_ns, -- How long it took (ns)
	counter, -- The event
	estimate, -- Its change, over all the CPUs, boxes or tasks that were counted; NULL unless covered is 1
	unit, -- Unit of the estimates; NULL for a plain count
	covered, -- Share of the span for which there are values, averaged over those instances (0 to 1)
	covered_estimate, -- The change in that share alone
	running, -- Share of its enabled time in which it counted; less if it was multiplexed, or is for one kind of core (0 to 1)
	resolution_ns -- The longest interval of those samples; a shorter span only gets the rate around it (ns)
FROM period_counters WHERE kind = 'span';

-- One pass over each owner's moments in time order keeps running totals, and a period's figure is the
-- total at its end less that at its start. So jobs need no index by time, and overlaps count once.
-- A job without an end is in doubt until a later fence of its context signals.
CREATE VIEW period_gpu AS -- The rows of frame_gpu and span_gpu together.
WITH timed AS (
	SELECT run_id, pid, process, tid, submit_ns, exec_ns, NOT suspect AND exec_ns NOT NULL AS sure,
		iif(NOT suspect AND exec_ns NOT NULL, start_ns, coalesce(run_ns, submit_ns)) AS from_ns,
		coalesce(done_ns, min(iif(context NOT NULL AND seqno NOT NULL, done_ns, NULL))
			OVER (PARTITION BY run_id, device, context, seqno IS NULL ORDER BY seqno DESC), 9223372036854775807) AS to_ns
	FROM gpu_jobs WHERE purpose IS NULL AND off_gpu IS NOT 1
), owned AS (
	SELECT timed.*, column1 AS kind, iif(column1 = 'span', tid, coalesce(pid, process)) AS owner
	FROM timed, (VALUES ('frame'), ('span'))
), moments (run_id, kind, owner, at_ns, id, name, depth, suspect, edge, job, sure, exec_ns, executing, doubtful) AS (
	SELECT run_id, kind, owner, start_ns + iif(column1 > 0, duration_ns, 0), id, name, depth, suspect, column1,
		0, 0, 0, 0, 0
	FROM periods, (VALUES (-1), (1))
	UNION ALL
	SELECT run_id, kind, owner, CASE column1 WHEN 0 THEN submit_ns WHEN 1 THEN from_ns ELSE max(from_ns, to_ns) END,
		NULL, NULL, NULL, NULL, NULL, NOT column1, sure AND NOT column1, iif(sure AND NOT column1, exec_ns, 0),
		sure * column1, (NOT sure) * column1
	FROM owned, (VALUES (-1), (0), (1))
), levels AS (
	SELECT run_id, kind, owner, at_ns, id, name, depth, suspect, edge,
		sum(job) OVER w AS jobs, sum(sure) OVER w AS sure, sum(exec_ns) OVER w AS exec_ns,
		sum(executing) OVER w - executing > 0 AS was_busy, sum(doubtful) OVER w - doubtful > 0 AS was_in_doubt,
		coalesce(at_ns - lag(at_ns) OVER w, 0) AS step_ns
	FROM moments WHERE at_ns NOT NULL
	WINDOW w AS (PARTITION BY run_id, kind, owner ORDER BY at_ns, job ROWS UNBOUNDED PRECEDING)
), totals AS (
	SELECT *, sum(was_busy * step_ns) OVER w AS busy_ns, sum(was_in_doubt * step_ns) OVER w AS doubt_ns
	FROM levels WINDOW w AS (PARTITION BY run_id, kind, owner ORDER BY at_ns)
), sums AS (
	SELECT run_id, kind, id, name, depth, suspect, edge, at_ns, sum(edge * at_ns) OVER w AS duration_ns,
		sum(edge * jobs) OVER w AS jobs, sum(edge * sure) OVER w AS sure, sum(edge * exec_ns) OVER w AS exec_ns,
		sum(edge * busy_ns) OVER w AS busy_ns, sum(edge * doubt_ns) OVER w AS doubt_ns,
		owner NOT NULL AND run_id IN (SELECT run_id FROM runs AS r
			WHERE EXISTS (SELECT 1 FROM gpu_jobs AS j WHERE j.run_id = r.run_id AND submit_ns NOT NULL)) AS known
	FROM totals WHERE id NOT NULL WINDOW w AS (PARTITION BY run_id, kind, id)
)
SELECT
	run_id, -- The run
	kind, -- As in periods
	id, -- As in periods
	name, -- As in periods
	depth, -- As in periods
	suspect, -- As in periods
	at_ns AS start_ns, -- As in periods (ns)
	duration_ns, -- As in periods (ns)
	iif(known, jobs, NULL) AS jobs, -- As in frame_gpu
	iif(known AND (jobs = 0 OR sure > 0), exec_ns, NULL) AS exec_ns, -- As in frame_gpu (ns)
	iif(known, jobs - sure, NULL) AS left_out, -- As in frame_gpu
	iif(known AND doubt_ns = 0, busy_ns, NULL) AS busy_ns -- As in frame_gpu (ns)
FROM sums WHERE edge = -1;

CREATE VIEW frame_gpu AS -- The GPU jobs of each frame's own process, without the driver's jobs or those off the GPU.
SELECT
	run_id, -- The run
	id AS frame_id, -- The frame
	suspect, -- As in frames
	start_ns, -- When the frame began (ns)
	duration_ns, -- How long it took (ns)
	jobs, -- Jobs that it submitted during the frame; NULL if the run has no submissions, or the process is unknown
	exec_ns, -- Total execution time of those jobs, whenever they executed; NULL if all are left out (ns)
	left_out, -- Those that exec_ns leaves out, as suspect or unfinished
	busy_ns -- Time within the frame in which any job of the process executed; NULL if one in doubt may have (ns)
FROM period_gpu WHERE kind = 'frame';

CREATE VIEW span_gpu AS -- The GPU jobs of each span's own thread, without the driver's jobs or those off the GPU.
SELECT
	run_id, -- The run
	id AS span_id, -- The rowid in spans
	name AS span, -- The span's name
	depth, -- As in spans; a span includes those inside it
	suspect, -- 1 if events may be missing from it, so that slices and jobs may be too
	start_ns, -- When the span began (ns)
	duration_ns, -- How long it took (ns)
	jobs, -- Jobs that it submitted during the span; NULL if the run has no submissions, or the thread is unknown
	exec_ns, -- Total execution time of those jobs, whenever they executed; NULL if all are left out (ns)
	left_out, -- Those that exec_ns leaves out, as suspect or unfinished
	busy_ns -- Time within the span in which any job of the thread executed; NULL if one in doubt may have (ns)
FROM period_gpu WHERE kind = 'span';
