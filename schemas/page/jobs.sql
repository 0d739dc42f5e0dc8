-- Jobs, with their times counted from the first that is known. Thinning keeps the slowest of each
-- :stride, and the worst of all.
WITH jobs AS NOT MATERIALIZED (
	SELECT *, coalesce(submit_ns, run_ns, start_ns, done_ns) AS at,
		iif(status = 'complete' AND NOT suspect, coalesce(latency_ns, done_ns - run_ns), 0) AS badness
	FROM gpu_jobs WHERE run_id = :run
)
SELECT job_id, device, timeline, process, thread, pid, tid,
	iif(context < 0, printf('%llu', context), context) AS context,
	iif(seqno < 0, printf('%llu', seqno), seqno) AS seqno,
	at - :origin AS at, submit_ns - at AS submit, run_ns - at AS run, start_ns - at AS start, done_ns - at AS done,
	suspect_reason, behind_job_id, blocked_ns, blocked_by, dependency_ns, depends_on, batched, exec_measured
FROM jobs
WHERE at IS NOT NULL AND (:stride = 1
	OR job_id IN (SELECT job_id FROM (SELECT job_id, max(badness) FROM jobs GROUP BY job_id / :stride))
	OR job_id IN (SELECT job_id FROM jobs ORDER BY badness DESC LIMIT 20)
	OR job_id IN (SELECT job_id FROM triggers WHERE run_id = :run))
