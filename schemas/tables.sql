-- Every table, described once. This file is the database's schema, and generate.awk turns it into
-- the row types behind SQLite and CSV, so its layout is fixed: a "level" line, the CREATE line with
-- the table's meaning, then one column a line with its meaning, run_id first.
--
-- Levels: "summary" tables are always stored, "detail" unless only metrics are asked for, and
-- "events" with --events. Times are integer nanoseconds on the run's trace clock.

-- level: summary
CREATE TABLE runs ( -- One row for each recording.
	run_id INTEGER PRIMARY KEY AUTOINCREMENT, -- The run's number in this database
	uuid TEXT, -- The recording's own id; for trace.dat and text, a hash of the content
	name TEXT, -- From --name, else the input's file name
	started_at TEXT, -- ISO 8601, UTC
	host TEXT, -- Host name of the target
	kernel TEXT, -- Kernel release
	cpu_model TEXT, -- The target's CPU
	gpu TEXT, -- The target's GPUs
	governor TEXT, -- CPU frequency governor
	command TEXT, -- The command that was recorded
	first_ns INTEGER, -- Time of the first event or sample (ns)
	last_ns INTEGER, -- Time of the last (ns)
	covered_from_ns INTEGER, -- Time from which no CPU's events are missing (ns)
	window_from_ns INTEGER, -- Time from which every CPU was recorded; gaps may follow (ns)
	window_ns INTEGER, -- Time from window_from_ns to last_ns, less the gaps in the trace (ns)
	complete INTEGER, -- 1 if the run ended properly with nothing damaged or lost
	damaged INTEGER, -- 1 if the input is damaged or cut off
	events INTEGER, -- Trace events recorded
	lost_events INTEGER, -- Trace events counted as lost; NULL if some were, but none counted
	uncounted_gaps INTEGER, -- Gaps that lost an unknown number of events on top of lost_events
	level TEXT -- What was stored: summary, detail or events
);

-- level: summary
CREATE TABLE run_labels ( -- The labels of each run, from --label.
	run_id INTEGER NOT NULL, -- The run
	key TEXT NOT NULL, -- Before the =
	value TEXT, -- After the =
	PRIMARY KEY (run_id, key)
) WITHOUT ROWID;

-- level: summary
CREATE TABLE run_info ( -- Everything else that is known about a run, its machine and its recorder.
	run_id INTEGER NOT NULL, -- The run
	key TEXT NOT NULL, -- Such as clock or exit_status
	value TEXT, -- As text
	PRIMARY KEY (run_id, key)
) WITHOUT ROWID;

-- level: summary
CREATE TABLE notes ( -- What was unavailable, skipped or guessed.
	run_id INTEGER NOT NULL, -- The run
	source TEXT, -- The part that has something to say
	text TEXT -- What it says
);

-- level: summary
CREATE TABLE gaps ( -- Stretches of time in which something is missing.
	run_id INTEGER NOT NULL, -- The run
	source TEXT, -- trace (lost events), start (a CPU begins late), log (damage), or a polled source
	cpu INTEGER, -- The CPU, if only one is affected
	from_ns INTEGER, -- Start of the gap; NULL if before everything recorded (ns)
	to_ns INTEGER, -- Its end; NULL if it runs to the end (ns)
	lost INTEGER, -- Events or samples lost, if counted
	reason TEXT -- What happened
);

-- level: summary
CREATE TABLE triggers ( -- Why a flight recorder wrote the log. The job's columns are NULL unless a stalled job was found.
	run_id INTEGER NOT NULL, -- The run
	ts_ns INTEGER, -- When the recorder noticed (ns)
	kind TEXT, -- signal, marker, gpu_stall, frame or end
	detail TEXT, -- The marker's text, or what the recorder knew of the job or the frame
	since_ns INTEGER, -- The marker's time, the frame's start, or when the stalled job reached its ring (ns)
	job_id INTEGER, -- The stalled job, as in gpu_jobs
	device TEXT, -- Its GPU
	timeline TEXT, -- Its ring
	context INTEGER, -- Context of its finished fence, as a 64-bit pattern
	seqno INTEGER, -- Its sequence number, as a 64-bit pattern
	pid INTEGER, -- The submitting process
	process TEXT, -- The process's name
	thread TEXT, -- The submitting thread's name
	finished INTEGER, -- 1 if its fence signalled later in the log, which a reset also causes; else 0
	done_ns INTEGER, -- When it did (ns)
	reruns INTEGER -- How often it was handed to the ring again after a reset
);

-- level: summary
CREATE TABLE event_counts ( -- Every tracepoint that was seen or enabled.
	run_id INTEGER NOT NULL, -- The run
	name TEXT, -- The tracepoint, without its system
	count INTEGER -- Events recorded
);

-- level: summary
CREATE TABLE metrics ( -- One figure for each run, name and scope. Comparisons use these.
	run_id INTEGER NOT NULL, -- The run
	name TEXT NOT NULL, -- Such as gpu.exec.p95
	scope TEXT NOT NULL, -- Empty, a timeline, TIMELINE/PROCESS, or the name of a process, thread or span
	value REAL, -- The figure, in the unit below; NULL if everything was left out
	unit TEXT, -- ns, count, ratio, or the unit of a counter
	scope_kind TEXT NOT NULL, -- run, timeline, process, timeline/process, thread or span
	left_out INTEGER, -- Jobs, frames or spans that value leaves out because their figure is in doubt; NULL if none
	low REAL, -- The least that the figure can be with those counted; NULL if value is exact, or release 0.1 stored the run
	high REAL, -- The most that it can be; NULL if value is exact
	PRIMARY KEY (run_id, name, scope, scope_kind)
) WITHOUT ROWID;

-- level: detail
CREATE TABLE gpu_jobs ( -- One row for each GPU job, finished or not.
	run_id INTEGER NOT NULL, -- The run
	job_id INTEGER NOT NULL, -- Numbers the run's jobs in order of first appearance
	device TEXT, -- The GPU as the kernel names it, or gpuN where it was worked out
	timeline TEXT, -- The ring
	context INTEGER, -- Context of the finished fence, as a 64-bit pattern
	seqno INTEGER, -- Its sequence number, as a 64-bit pattern
	pid INTEGER, -- The submitting process
	tid INTEGER, -- The submitting thread
	process TEXT, -- The process's name; the thread's where the input has no process ids
	thread TEXT, -- The thread's name
	submit_ns INTEGER, -- When the job was submitted (ns)
	run_ns INTEGER, -- When it was handed to the ring; after a reset, the last time (ns)
	start_ns INTEGER, -- Estimated: run_ns, plus the time for which other jobs then had the engine (ns)
	done_ns INTEGER, -- When its finished fence signalled (ns)
	sw_queue_ns INTEGER, -- run_ns - submit_ns (ns)
	hw_queue_ns INTEGER, -- start_ns - run_ns (ns)
	exec_ns INTEGER, -- done_ns - start_ns (ns)
	latency_ns INTEGER, -- done_ns - submit_ns (ns)
	status TEXT, -- complete, no_run, no_done or no_run_no_done
	suspect INTEGER, -- 1 if a gap, or another doubt, could have changed the figures
	suspect_reason TEXT, -- lost_events, before_window, out_of_order, firmware_scheduled, late_end, cancelled, ambiguous_ring or clock
	behind_job_id INTEGER, -- The job whose end started this one, if it had to wait
	blocked_ns INTEGER, -- Of its two queue times less dependency_ns, how long other processes executed on the engine; NULL if unknown (ns)
	blocked_by TEXT, -- The other process that held the engine for the longest meanwhile
	batched INTEGER, -- 1 if retired by the same interrupt as the job before, so exec_ns is too short
	reruns INTEGER, -- How often it was handed to the ring again after a reset
	submit_event TEXT, -- Whose event gave submit_ns: driver or scheduler
	exec_measured INTEGER, -- 1 if the GPU measured exec_ns, and start_ns follows from that
	dependency_ns INTEGER, -- Of sw_queue_ns, how long a job that it depends on was not ready (ns)
	depends_on TEXT, -- The process of that job
	engine TEXT, -- What the job competed for: its ring, or what firmware shares among queues like its own
	client_id INTEGER, -- The DRM client that submitted it, as in sensor_samples.client; negative for amdgpu's own jobs
	purpose TEXT, -- Set for the driver's own jobs, which are no process's work: move, page_tables and others
	off_gpu INTEGER, -- 1 if an NPU or the CPU executes it, so that it counts only for its ring
	PRIMARY KEY (run_id, job_id)
) WITHOUT ROWID;

-- level: detail
CREATE TABLE gpu_dependencies ( -- The fences that jobs depend on, where those events were recorded.
	run_id INTEGER NOT NULL, -- The run
	job_id INTEGER, -- The job that depends; NULL if the event fits no job, or several
	on_job_id INTEGER, -- The job that it depends on; NULL for a fence of no known job
	on_context INTEGER, -- Context of that job's finished fence, or of the other fence
	on_seqno INTEGER, -- Its sequence number
	wait_ns INTEGER -- How long after the submit that job became ready; 0 if it was already (ns)
);

-- level: detail
CREATE TABLE fence_waits ( -- Threads waiting for a fence, where those events were recorded.
	run_id INTEGER NOT NULL, -- The run
	start_ns INTEGER, -- When the wait began (ns)
	duration_ns INTEGER, -- How long it took; NULL if its end was not seen (ns)
	pid INTEGER, -- The waiting process
	tid INTEGER, -- The waiting thread
	process TEXT, -- The process's name
	thread TEXT, -- The thread's name
	context INTEGER, -- The fence's context
	seqno INTEGER, -- Its sequence number
	job_id INTEGER -- The job that it belongs to, if that is known
);

-- level: summary
CREATE TABLE gpu_blocking ( -- For each engine, how long one process's jobs waited while another's executed.
	run_id INTEGER NOT NULL, -- The run
	device TEXT, -- The GPU
	timeline TEXT, -- The engine, as in gpu_jobs.engine
	waiter_pid INTEGER, -- The process whose jobs waited
	waiter TEXT, -- Its name; NULL for jobs without a submit event
	holder_pid INTEGER, -- The process whose jobs executed meanwhile; it may be the waiter
	holder TEXT, -- Its name, likewise
	jobs INTEGER, -- Jobs that waited so in the hardware queue
	hw_queue_ns INTEGER, -- Total over the jobs of such time in the hardware queue (ns)
	sw_queue_ns INTEGER, -- The same in the software queue once dependencies were ready, where it need not be the cause (ns)
	in_doubt INTEGER, -- 1 if the two shared the engine in an unknown way, so that those times are estimates
	shared_ns INTEGER, -- Total time for which they shared it so, which is the most that the waiter can have lost by it (ns)
	off_gpu INTEGER, -- 1 if the engine is an NPU or the CPU
	dependent_jobs INTEGER, -- Jobs that waited for a dependency on a job of the holder, on any engine; NULL if dependencies were not recorded
	dependency_ns INTEGER -- Total of their gpu_jobs.dependency_ns (ns)
);

-- level: detail
CREATE TABLE thread_samples ( -- CPU time of each thread, for each interval in which it ran.
	run_id INTEGER NOT NULL, -- The run
	ts_ns INTEGER, -- End of the interval (ns)
	interval_ns INTEGER, -- Its length (ns)
	pid INTEGER, -- The process
	tid INTEGER, -- The thread
	process TEXT, -- The process's name
	thread TEXT, -- The thread's name
	user_ns INTEGER, -- Time in user mode; moves in clock ticks (ns)
	system_ns INTEGER, -- Time in the kernel; moves in clock ticks (ns)
	cpu_ns INTEGER, -- Time on a CPU, by the scheduler's finer count (ns)
	wait_ns INTEGER -- Time spent runnable, waiting for a CPU (ns)
);

-- level: summary
CREATE TABLE thread_totals ( -- thread_samples, added up for each thread; or thread_states, in a run without samples.
	run_id INTEGER NOT NULL, -- The run
	pid INTEGER, -- The process
	tid INTEGER, -- The thread
	process TEXT, -- The process's last name
	thread TEXT, -- The thread's last name
	user_ns INTEGER, -- Time in user mode (ns)
	system_ns INTEGER, -- Time in the kernel (ns)
	cpu_ns INTEGER, -- Time on a CPU (ns)
	wait_ns INTEGER -- Time waiting for a CPU (ns)
);

-- level: detail
CREATE TABLE series ( -- Each counter and register, on each CPU, box, device or task.
	run_id INTEGER NOT NULL, -- The run
	name TEXT, -- The event or register
	kind TEXT, -- counter, static or freerun
	source TEXT, -- The PMU's directory in sysfs, or the kind of register
	family TEXT, -- The kind of PMU or register, as pcm-raw calls it
	instance TEXT, -- The CPU, box, device or task
	cpu INTEGER, -- The CPU, if it is bound to one
	socket INTEGER, -- The socket, likewise
	event_group INTEGER, -- Its group, from 1, where groups take turns; else 0
	fixed INTEGER, -- 1 if it has a counter of its own
	width_bits INTEGER -- Where its raw value wraps (bits)
);

-- level: detail
CREATE TABLE polls ( -- Each pass over the counters and registers, where any were asked for by name.
	run_id INTEGER NOT NULL, -- The run
	ts_ns INTEGER, -- When the pass began; its samples follow shortly (ns)
	interval_ns INTEGER, -- Time since the previous pass (ns)
	unix_ns INTEGER, -- The time of day, since 1970 (ns)
	event_group INTEGER, -- The group that had this interval; 0 if none take turns
	tsc INTEGER -- Ticks of x86's time stamp counter in the interval; elsewhere, nanoseconds
);

-- level: detail
CREATE TABLE counter_samples ( -- The change of each perf event over each interval.
	run_id INTEGER NOT NULL, -- The run
	ts_ns INTEGER, -- End of the interval (ns)
	interval_ns INTEGER, -- Its length (ns)
	name TEXT, -- The event
	pmu TEXT, -- The PMU's directory in sysfs
	instance TEXT, -- The CPU, box or task that was counted
	cpu INTEGER, -- The CPU, for an event that is bound to one
	value NUMERIC, -- The change, scaled for multiplexing and to the unit; NULL if not counted
	raw INTEGER, -- The count as read, since the event was opened
	enabled_ns INTEGER, -- How long the event was enabled in the interval (ns)
	running_ns INTEGER, -- How long it was counting (ns)
	socket INTEGER, -- The socket, for an event that is bound to one
	unit TEXT -- Unit of value; NULL for a plain count
);

-- level: summary
CREATE TABLE counter_totals ( -- Each perf event over the whole run and all its instances.
	run_id INTEGER NOT NULL, -- The run
	name TEXT, -- The event
	value NUMERIC, -- The total, scaled up to the whole run; NULL if an instance was never counted
	unit TEXT, -- Unit of value; NULL for a plain count
	counted REAL, -- Share of the time in which it was counting, 0 to 1
	instances INTEGER -- CPUs, boxes or tasks that were added up
);

-- level: detail
CREATE TABLE register_samples ( -- Readings of hardware registers.
	run_id INTEGER NOT NULL, -- The run
	ts_ns INTEGER, -- When it was read (ns)
	interval_ns INTEGER, -- Time since the previous reading (ns)
	name TEXT, -- The register
	kind TEXT, -- thread_msr, package_msr, pcicfg, mmio or pmt
	instance TEXT, -- The CPU, socket or device
	value INTEGER, -- Static: the reading; freerun: its change. A 64-bit pattern; NULL if unread
	raw INTEGER, -- The reading, as a 64-bit pattern
	raw_hex TEXT -- The reading in hexadecimal
);

-- level: detail
CREATE TABLE sensor_samples ( -- Readings of GPU and CPU sensors.
	run_id INTEGER NOT NULL, -- The run
	ts_ns INTEGER, -- When it was read (ns)
	device TEXT, -- A GPU's PCI address, a CPU, or a power domain
	name TEXT, -- The sensor
	value INTEGER, -- The reading; NULL if the read failed
	unit TEXT, -- Unit of value
	pid INTEGER, -- The process, for the figures of a DRM client or of one that NVML lists
	client INTEGER -- And its DRM client id
);

-- level: detail
CREATE TABLE vblanks ( -- Vertical blanks of each display.
	run_id INTEGER NOT NULL, -- The run
	ts_ns INTEGER, -- When the kernel handled it (ns)
	crtc INTEGER, -- The display controller
	seq INTEGER, -- Its count of vblanks
	scanout_ns INTEGER -- When scan-out began, by the event's time field, on CLOCK_MONOTONIC (ns)
);

-- level: detail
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

-- level: detail
CREATE TABLE flips ( -- Each time that a display began to show a new image.
	run_id INTEGER NOT NULL, -- The run
	ts_ns INTEGER, -- When scan-out began (ns)
	device TEXT, -- The GPU, where the events name it
	crtc INTEGER, -- The display controller
	seq INTEGER, -- Its count of vblanks
	pid INTEGER -- The process that asked for the flip
);

-- level: detail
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

-- level: summary
CREATE TABLE gpu_sharing ( -- The timed rows of gpu_submissions, added up by process name and by who shared the GPU.
	run_id INTEGER NOT NULL, -- The run
	process TEXT, -- The process that submitted them
	shared_with TEXT, -- The other process; NULL for those with none that is known
	submissions INTEGER, -- How many there were
	elapsed_ns INTEGER -- Their elapsed time, with any that the GPU gave to others (ns)
);

-- level: detail
CREATE TABLE markers ( -- What programs wrote to trace_marker.
	run_id INTEGER NOT NULL, -- The run
	ts_ns INTEGER, -- When (ns)
	pid INTEGER, -- The writing process
	tid INTEGER, -- The writing thread
	text TEXT -- The text, without its closing newline
);

-- level: detail
CREATE TABLE spans ( -- Stretches of time from fenceline.h, from markers in the styles of atrace and gpuvis, and in graphics calls.
	run_id INTEGER NOT NULL, -- The run
	start_ns INTEGER, -- When it began (ns)
	duration_ns INTEGER, -- How long it took; NULL if its end was not seen, or markers were lost meanwhile (ns)
	pid INTEGER, -- The process that began it
	tid INTEGER, -- The thread
	process TEXT, -- The process's name
	thread TEXT, -- The thread's name
	name TEXT, -- What the program calls it, or the name of the graphics call
	depth INTEGER, -- For fenceline.h, and atrace's B and E: how many of the thread's spans of that kind enclose it
	cpu_ns INTEGER, -- Its thread's time on a CPU meanwhile; only for the kinds user and compile (ns)
	user_ns INTEGER, -- The kernel's estimate of the part of cpu_ns in user mode; NULL if cpu_ns is under 20 ms (ns)
	system_ns INTEGER, -- The same for the part in the kernel (ns)
	kind TEXT -- user (fenceline.h) or marker; for a graphics call, compile, allocate, wait_gpu or wait_display
);

-- level: detail
CREATE TABLE frames ( -- One row for each frame. cpu_ns and the five parts from gpu_ns on add up to duration_ns.
	run_id INTEGER NOT NULL, -- The run
	frame_id INTEGER NOT NULL, -- Numbers the run's frames in order of their end
	pid INTEGER, -- The process
	process TEXT, -- Its name
	start_ns INTEGER, -- The boundary that begins the frame (ns)
	duration_ns INTEGER, -- Time to the next boundary (ns)
	budget_ns INTEGER, -- The longest a frame may take (ns)
	late INTEGER, -- 1 if it took longer, unless it made the next vblank and the budget is the refresh period's; NULL without a budget, or if suspect
	cause TEXT, -- If late: cpu, cpu_contention, io, gpu, gpu_contention, dependency or unknown
	culprit TEXT, -- The other process to blame, if any
	suspect INTEGER, -- 1 if events may be missing from it, and with them a boundary
	cpu_ns INTEGER, -- Time before a submission with no job under way (ns)
	cpu_running_ns INTEGER, -- Of that, its thread ran; needs --sched (ns)
	cpu_waiting_ns INTEGER, -- Of that, it waited for a CPU (ns)
	cpu_asleep_ns INTEGER, -- Of that, it slept (ns)
	gpu_ns INTEGER, -- A job of its own was executing (ns)
	dependency_ns INTEGER, -- Else, a job waited for one that it depends on; needs --deps (ns)
	gpu_contention_ns INTEGER, -- Else, a job waited while another process executed (ns)
	queue_ns INTEGER, -- Else, a job was queued for some other reason (ns)
	idle_ns INTEGER, -- Time after its last job, or asleep until a vblank; in a process without jobs, any time asleep (ns)
	gpu_clock_hz INTEGER, -- The lowest reading during the frame, or the last before it (Hz)
	gpu_clock_drop REAL, -- Share by which that is below the usual frame's, if a tenth or more (0 to 1)
	boundary TEXT, -- What it runs between: marker, event, present, flip or vblank; or imported, for the presents in a MangoHud or PresentMon log
	reason TEXT, -- Refines the cause: work, sleep, shader_compile, allocation, page_faults, throttled or memory_move; no_switches where a frame log cannot tell work from waiting. For unknown: gpu_wait, display_wait, present, shared_gpu, no_growth, or what the recording lacks: no_switches, no_wakers, no_dependencies or lost_events
	culprit_thread TEXT, -- The thread to blame, unless it is the frame's own
	function TEXT, -- The innermost function, outside the kernel and the C library, that holds most of the growth
	PRIMARY KEY (run_id, frame_id)
) WITHOUT ROWID;

-- level: summary
CREATE TABLE frame_rules ( -- How each run was cut into frames: a row for each boundary that was asked for or used.
	run_id INTEGER NOT NULL, -- The run
	boundary TEXT NOT NULL, -- As in frames
	marker TEXT, -- The pattern of --frame-marker; NULL for calls of fenceline_frame()
	crtc INTEGER, -- The display in use: the one with the most vblanks, or for flips the most frames
	refresh_ns INTEGER, -- Its median period (ns)
	budget_ns INTEGER, -- The longest a frame may take, unless each has its own budget (ns)
	budget_from TEXT, -- option; refresh: the period plus a tenth; or auto: the pace of each frame's neighbours
	event TEXT, -- The tracepoint of --frame-event
	process TEXT, -- The name of the process with the most frames by this boundary
	processes INTEGER, -- How many names have frames by it
	PRIMARY KEY (run_id, boundary)
) WITHOUT ROWID;

-- level: summary
CREATE TABLE frame_causes ( -- Late frames, by process, cause, culprit, reason, thread and function.
	run_id INTEGER NOT NULL, -- The run
	process TEXT, -- Whose frames
	cause TEXT, -- As in frames
	culprit TEXT, -- As in frames
	frames INTEGER, -- How many were late
	clock_drops INTEGER, -- How many of those had a drop in the GPU's clock
	worst_start_ns INTEGER, -- When the longest began (ns)
	worst_ns INTEGER, -- How long it took (ns)
	reason TEXT, -- As in frames
	culprit_thread TEXT, -- As in frames
	function TEXT -- As in frames
);

-- level: detail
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

-- level: summary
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

-- level: detail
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

-- level: detail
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

-- level: summary
CREATE TABLE modules ( -- The files of code that stacks pass through.
	run_id INTEGER NOT NULL, -- The run
	module TEXT, -- Its path on the target, or a name in brackets
	build_id TEXT, -- In hexadecimal
	is_kernel INTEGER -- 1 for the kernel and its modules
);

-- level: summary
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

-- level: summary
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

-- level: summary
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

-- level: events
CREATE TABLE trace_events ( -- Every tracepoint event.
	run_id INTEGER NOT NULL, -- The run
	ts_ns INTEGER, -- When (ns)
	cpu INTEGER, -- On which CPU
	tid INTEGER, -- The thread that was running
	system TEXT, -- The tracepoint's system
	name TEXT, -- Its name
	fields TEXT -- A JSON object; pointers, arrays and numbers from 2^63 up are hexadecimal strings
);

-- level: events
CREATE TABLE cpu_slices ( -- Each stretch that a thread spent on a CPU, from sched_switch.
	run_id INTEGER NOT NULL, -- The run
	cpu INTEGER, -- The CPU
	start_ns INTEGER, -- When the thread was switched in (ns)
	duration_ns INTEGER, -- Time until it was switched out (ns)
	pid INTEGER, -- The process
	tid INTEGER, -- The thread
	thread TEXT -- The thread's name
);

-- level: events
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
