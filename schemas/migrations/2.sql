-- From release 0.1 to 0.2. In stored runs, what the older release did not work out stays NULL.

ALTER TABLE metrics ADD COLUMN left_out /* Jobs, frames or spans that value leaves out because their figure is in doubt */ INTEGER;
ALTER TABLE metrics ADD COLUMN low /* The least that the figure can be with those counted */ REAL;
ALTER TABLE metrics ADD COLUMN high /* The most that it can be */ REAL;

-- Release 0.1 left suspect and incomplete jobs out of every figure, and stored no bounds.
UPDATE metrics SET left_out = (
	SELECT nullif(CAST(total(value) AS INTEGER), 0) FROM metrics AS m
	WHERE m.run_id = metrics.run_id AND m.name IN ('gpu.incomplete', 'gpu.suspect')
		AND m.scope = metrics.scope AND m.scope_kind = metrics.scope_kind
) WHERE name GLOB 'gpu.*' AND name NOT IN ('gpu.incomplete', 'gpu.suspect', 'gpu.stuck');
-- Where the jobs were stored, those at the run's edges can be told apart, and are not missing from its figures: the ones
-- from before the window, and the ones under way at the end for no longer than a sure job of their ring has taken.
CREATE TEMP TABLE edge_jobs AS
WITH longest AS (
	SELECT run_id, timeline, max(done_ns - coalesce(submit_ns, run_ns)) AS longest_ns
	FROM gpu_jobs WHERE status = 'complete' AND NOT suspect GROUP BY 1, 2
), edges AS (
	SELECT j.run_id, j.timeline, j.device, process, count(*) AS jobs
	FROM gpu_jobs AS j JOIN runs USING (run_id) LEFT JOIN longest USING (run_id, timeline)
	WHERE (suspect OR status != 'complete') AND (coalesce(submit_ns, run_ns) < window_from_ns
		OR (done_ns IS NULL AND NOT suspect AND last_ns - coalesce(submit_ns, run_ns) <= longest_ns))
	GROUP BY 1, 2, 3, 4
), rings AS (
	SELECT run_id, timeline AS ring, process, jobs FROM edges
	UNION ALL SELECT run_id, timeline || '@' || device, process, jobs FROM edges
)
SELECT run_id, scope_kind, scope, sum(jobs) AS jobs FROM (
	SELECT run_id, 'run' AS scope_kind, '' AS scope, jobs FROM edges
	UNION ALL SELECT run_id, 'process', process, jobs FROM edges
	UNION ALL SELECT run_id, 'timeline', ring, jobs FROM rings
	UNION ALL SELECT run_id, 'timeline/process', ring || '/' || process, jobs FROM rings
) GROUP BY 1, 2, 3;
UPDATE metrics SET left_out = nullif(max(left_out - e.jobs, 0), 0) FROM edge_jobs AS e
WHERE e.run_id = metrics.run_id AND e.scope = metrics.scope AND e.scope_kind = metrics.scope_kind;
DROP TABLE edge_jobs;
-- Release 0.1 also left out suspect frames. Without a loss inside the window they lie before it, and are no part of the run.
UPDATE metrics SET left_out = (
	SELECT nullif(CAST(value AS INTEGER), 0) FROM metrics AS m
	WHERE m.run_id = metrics.run_id AND m.name = 'frame.suspect'
) WHERE name GLOB 'frame.*' AND name != 'frame.suspect'
	AND run_id IN (SELECT run_id FROM runs WHERE damaged OR covered_from_ns > window_from_ns);

ALTER TABLE gpu_jobs ADD COLUMN engine /* What the job competed for */ TEXT;
ALTER TABLE gpu_jobs ADD COLUMN client_id /* The DRM client that submitted it */ INTEGER;
ALTER TABLE gpu_jobs ADD COLUMN purpose /* Set for the driver's own jobs */ TEXT;
ALTER TABLE gpu_jobs ADD COLUMN off_gpu /* 1 if an NPU or the CPU executes it */ INTEGER;

ALTER TABLE gpu_blocking ADD COLUMN in_doubt /* 1 if the two shared the engine in an unknown way */ INTEGER;
ALTER TABLE gpu_blocking ADD COLUMN shared_ns /* Total time for which they shared it so (ns) */ INTEGER;
ALTER TABLE gpu_blocking ADD COLUMN off_gpu /* 1 if the engine is an NPU or the CPU */ INTEGER;
ALTER TABLE gpu_blocking ADD COLUMN dependent_jobs /* Jobs that waited for a dependency on a job of the holder */ INTEGER;
ALTER TABLE gpu_blocking ADD COLUMN dependency_ns /* Total of their gpu_jobs.dependency_ns (ns) */ INTEGER;

ALTER TABLE spans ADD COLUMN cpu_ns /* Its thread's time on a CPU meanwhile (ns) */ INTEGER;
ALTER TABLE spans ADD COLUMN user_ns /* The estimated part of cpu_ns in user mode (ns) */ INTEGER;
ALTER TABLE spans ADD COLUMN system_ns /* The same for the part in the kernel (ns) */ INTEGER;
ALTER TABLE spans ADD COLUMN kind /* Where it comes from */ TEXT;
UPDATE spans SET kind = 'marker';

ALTER TABLE vblanks ADD COLUMN scanout_ns /* When scan-out began, on CLOCK_MONOTONIC (ns) */ INTEGER;

ALTER TABLE frames ADD COLUMN boundary /* What it runs between */ TEXT;
ALTER TABLE frames ADD COLUMN reason /* Refines the cause */ TEXT;
-- Release 0.1 cut all of a run's frames by one rule.
UPDATE frames SET boundary = (SELECT boundary FROM frame_rules AS r WHERE r.run_id = frames.run_id);

ALTER TABLE frame_rules ADD COLUMN event /* The tracepoint of --frame-event */ TEXT;
ALTER TABLE frame_rules ADD COLUMN process /* The process with the most frames by this boundary */ TEXT;
ALTER TABLE frame_rules ADD COLUMN processes /* How many names have frames by it */ INTEGER;

ALTER TABLE frame_causes ADD COLUMN reason /* As in frames */ TEXT;
ALTER TABLE frame_causes ADD COLUMN culprit_thread /* As in frames */ TEXT;
ALTER TABLE frame_causes ADD COLUMN function /* As in frames */ TEXT;

CREATE TABLE presents ( -- Each time that a program handed an image to the window system, from --frames.
	run_id INTEGER NOT NULL, -- The run
	ts_ns INTEGER, -- When the call began (ns)
	duration_ns INTEGER, -- How long the call took; NULL if its return was not seen (ns)
	pid INTEGER, -- The process
	tid INTEGER, -- The calling thread
	process TEXT, -- The process's name
	api TEXT, -- vulkan, egl or glx
	swapchain INTEGER -- Tells the swapchains or windows of one process apart
);

CREATE TABLE flips ( -- Each time that a display began to show a new image.
	run_id INTEGER NOT NULL, -- The run
	ts_ns INTEGER, -- When scan-out began (ns)
	device TEXT, -- The GPU, where the events name it
	crtc INTEGER, -- The display controller
	seq INTEGER, -- Its count of vblanks
	pid INTEGER -- The process that asked for the flip
);

CREATE TABLE gpu_sharing ( -- The timed rows of gpu_submissions, added up by process name and by who shared the GPU.
	run_id INTEGER NOT NULL, -- The run
	process TEXT, -- The process that submitted them
	shared_with TEXT, -- The other process; NULL for those with none that is known
	submissions INTEGER, -- How many there were
	elapsed_ns INTEGER -- Their elapsed time, with any that the GPU gave to others (ns)
);

CREATE TABLE gpu_submissions ( -- Each Vulkan submission, timed by the GPU's own timestamps, from --gpu-time.
	run_id INTEGER NOT NULL, -- The run
	pid INTEGER, -- The process
	tid INTEGER, -- The submitting thread
	process TEXT, -- The process's name
	device TEXT, -- The GPU's PCI address, or else its name
	queue TEXT, -- The queue, within the process
	submit_ns INTEGER, -- When the program submitted it (ns)
	start_ns INTEGER, -- When the GPU reached it; NULL if it could not be timed (ns)
	done_ns INTEGER, -- When the GPU had finished it (ns)
	elapsed_ns INTEGER, -- From start_ns to done_ns, with any time that the GPU gave to others meanwhile (ns)
	shared_with TEXT -- Another process that is known to have been on that GPU meanwhile
);

ALTER TABLE frames ADD COLUMN culprit_thread /* The thread to blame, unless it is the frame's own */ TEXT;
ALTER TABLE frames ADD COLUMN function /* The function that holds most of the growth */ TEXT;

CREATE TABLE frame_path ( -- The critical path of each frame that is not suspect: consecutive steps that cover it exactly.
	run_id INTEGER NOT NULL, -- The run
	frame_id INTEGER, -- The frame
	start_ns INTEGER, -- When the step began (ns)
	duration_ns INTEGER, -- How long it took (ns)
	kind TEXT, -- running, runnable, sleeping, io, gpu, gpu_contention, dependency, queue, display or unknown
	pid INTEGER, -- The process of the thread or job
	tid INTEGER, -- The thread
	job_id INTEGER, -- The job, if the step is on the GPU
	process TEXT, -- The process's name
	thread TEXT, -- The thread's name
	waiters TEXT, -- A JSON array of the threads that waited for this step, from the frame's own inwards, each with its tid, thread and process
	culprit TEXT, -- The other process that had the CPU or the GPU for most of it
	culprit_thread TEXT, -- The thread that had the CPU for most of it
	growth_ns INTEGER, -- In a late frame, its share of the time by which steps like it exceed those of the usual frame (ns)
	reason TEXT, -- As in frames
	function TEXT, -- For a step that grew, the function that holds most of the growth of steps like it; needs --stacks
	calls TEXT -- That function and its callers, as in "decode < load < main"
);

CREATE TABLE frame_bounds ( -- What bounds the usual frame of each process: the critical paths of frames within a tenth of the median duration, summed up.
	run_id INTEGER NOT NULL, -- The run
	process TEXT, -- Whose frames
	kind TEXT, -- As in frame_path
	cause TEXT, -- As in frames; NULL for a wait for the display or a sleep on a timer, which set the pace
	culprit TEXT, -- The other process that did the work, or had the CPU or the GPU
	thread TEXT, -- The thread, unless it is the frame's own
	mean_ns INTEGER, -- Time in each frame (ns)
	share REAL -- Of the frames' duration; rows below a hundredth are left out (0 to 1)
);

CREATE TABLE late_functions ( -- The functions that clearly took more CPU time in late frames than in those on time.
	run_id INTEGER NOT NULL, -- The run
	process TEXT, -- Whose frames and threads
	function TEXT, -- The innermost call outside the kernel and the C library; NULL without a symbol
	module TEXT, -- The file that holds it
	late_ns INTEGER, -- Its mean CPU time in a late frame (ns)
	on_time_ns INTEGER, -- The same in a frame on time (ns)
	late_samples INTEGER, -- How many samples late_ns rests on
	late_frames INTEGER, -- How many frames late_ns is the mean of
	on_time_frames INTEGER -- The same for on_time_ns
);

CREATE TABLE modules ( -- The files of code that stacks pass through.
	run_id INTEGER NOT NULL, -- The run
	module TEXT, -- Its path on the target, or a name in brackets
	build_id TEXT, -- In hexadecimal
	is_kernel INTEGER -- 1 for the kernel and its modules
);

CREATE TABLE profiles ( -- The stack samples of running threads, added up by process name and event.
	run_id INTEGER NOT NULL, -- The run
	process TEXT, -- The process's name
	event TEXT, -- What was sampled
	unit TEXT, -- Of the weights: ns or count
	samples INTEGER, -- How many there were
	weight INTEGER, -- How much of the event they stand for
	cut_samples INTEGER, -- How many lack their outer calls, or have no stack
	cutoff_weight INTEGER -- No function that function_totals leaves out has a greater own_weight
);

CREATE TABLE function_totals ( -- The heaviest functions of each row of profiles.
	run_id INTEGER NOT NULL, -- The run
	process TEXT, -- The process's name
	event TEXT, -- What was sampled
	function TEXT, -- Its name; NULL for all of the module's code that has no symbol
	module TEXT, -- The file that holds it
	is_system INTEGER, -- 1 in the kernel or the C library
	self_weight INTEGER, -- Of the samples in which it was the innermost call
	own_weight INTEGER, -- Of those in which it was the innermost outside the kernel and the C library
	total_weight INTEGER, -- Of those in which it was anywhere on the stack
	own_samples INTEGER -- How many samples own_weight rests on
);

CREATE TABLE stack_samples ( -- Samples of where threads were, from --stacks.
	run_id INTEGER NOT NULL, -- The run
	ts_ns INTEGER, -- When (ns)
	pid INTEGER, -- The process
	tid INTEGER, -- The thread
	event TEXT, -- What was sampled, such as cpu-clock
	weight INTEGER, -- How much of the event it stands for; for a clock, or if blocked, nanoseconds
	blocked INTEGER, -- 1 if the thread was about to sleep
	stack_id INTEGER, -- Its calls, in stacks
	cut INTEGER, -- 1 if the outer calls are missing
	process TEXT, -- The process's name
	thread TEXT -- The thread's name
);

CREATE TABLE stacks ( -- Each call of each stack that was sampled.
	run_id INTEGER NOT NULL, -- The run
	stack_id INTEGER NOT NULL, -- Numbers the run's stacks
	depth INTEGER NOT NULL, -- 0 for the innermost call
	function TEXT, -- Its name, if there was a symbol
	module TEXT, -- The file that holds it
	address INTEGER, -- The address within that file, as its symbols have it. For the kernel it is the offset within the function, and for generated code or an unreadable file, within the mapping or file
	is_system INTEGER, -- 1 in the kernel or the C library
	PRIMARY KEY (run_id, stack_id, depth)
) WITHOUT ROWID;

CREATE TABLE thread_states ( -- What each thread was doing, from context switches and wake-ups.
	run_id INTEGER NOT NULL, -- The run
	start_ns INTEGER, -- When it entered the state (ns)
	duration_ns INTEGER, -- How long it stayed in it (ns)
	pid INTEGER, -- The process
	tid INTEGER, -- The thread
	process TEXT, -- The process's name
	thread TEXT, -- The thread's name
	state TEXT, -- running, runnable, sleeping or io
	cpu INTEGER, -- The CPU on which it ran, or that it waited for
	waker_tid INTEGER -- For a sleep, the thread that ended it; NULL for a timer or an interrupt, or if unknown
);

-- Indexes by time take the place of these.
DROP INDEX IF EXISTS fence_waits_by_run;
DROP INDEX IF EXISTS cpu_slices_by_run;
DROP INDEX IF EXISTS spans_by_run;
