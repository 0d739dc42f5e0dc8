-- Who blocked whom: how long each process's jobs waited while another's executed on the engine, or depended on them.
-- empty: no job is known to have waited for another process's job
--
-- Time in the software queue may have other causes. A NULL name is work without a submit event.
-- With in_doubt, the two shared the engine in an unknown way for shared_ns, and the waits are estimates.
SELECT run_id, name AS run, device, timeline, waiter, waiter_pid, holder, holder_pid, jobs,
	hw_queue_ns, sw_queue_ns, in_doubt, shared_ns, dependent_jobs, dependency_ns
FROM gpu_blocking JOIN runs USING (run_id)
WHERE (waiter IS NOT holder OR waiter_pid IS NOT holder_pid) AND off_gpu IS NOT 1
ORDER BY run_id, max(hw_queue_ns, coalesce(shared_ns, 0)) + coalesce(dependency_ns, 0) DESC,
	sw_queue_ns DESC, waiter, holder;
