-- Frames. Thinning keeps the longest of each :stride of a process, the worst of all, and those that
-- findings name or that have an explanation. page.c provides phrase_lateness().
WITH judged AS NOT MATERIALIZED (SELECT *, iif(suspect, 0, duration_ns) AS badness FROM frames WHERE run_id = :run)
SELECT frame_id, pid, process, start_ns - :origin AS at, duration_ns, budget_ns, late, cause, culprit, suspect,
	cpu_ns, cpu_running_ns, cpu_waiting_ns, cpu_asleep_ns, gpu_ns, dependency_ns, gpu_contention_ns, queue_ns,
	idle_ns, gpu_clock_hz, gpu_clock_drop, boundary, reason,
	iif(late, phrase_lateness(cause, culprit, reason, culprit_thread, function), NULL) AS why_late,
	iif(boundary = 'marker', marker, NULL) AS marker
FROM judged LEFT JOIN (
	SELECT ts_ns AS marker_ns, pid AS marker_pid, iif(count(*) = 1, substr(text, 1, 300), NULL) AS marker
	FROM markers WHERE run_id = :run GROUP BY 1, 2
) ON marker_ns = start_ns AND marker_pid IS pid
WHERE :stride = 1
	OR is_whole(start_ns - :origin, start_ns + duration_ns - :origin)
	OR frame_id IN (SELECT frame_id FROM judged WHERE late ORDER BY duration_ns DESC, frame_id LIMIT :explained)
	OR frame_id IN (SELECT frame_id FROM (
		SELECT frame_id, max(badness)
		FROM (SELECT *, row_number() OVER (PARTITION BY pid, process ORDER BY frame_id) - 1 AS n FROM judged)
		GROUP BY pid, process, n / :stride))
	OR frame_id IN (SELECT frame_id FROM judged ORDER BY badness DESC LIMIT 20)
	OR (late AND start_ns IN (SELECT worst_start_ns FROM frame_causes WHERE run_id = :run))
