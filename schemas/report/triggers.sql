-- Why a flight recorder wrote the log, earliest first.
SELECT ts_ns, kind, detail, since_ns, job_id, device, timeline, context, seqno, pid, process, thread,
	finished, done_ns, reruns
FROM triggers WHERE run_id = ?1 ORDER BY ts_ns
