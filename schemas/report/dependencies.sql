-- Whose jobs waited for dependencies on whose, by name: the ten longest waits.
SELECT waiter, holder, sum(dependent_jobs) AS jobs, sum(dependency_ns) AS dependency_ns
FROM gpu_blocking
WHERE run_id = ?1 AND (waiter IS NOT holder OR waiter_pid IS NOT holder_pid)
	AND dependency_ns > 0 AND off_gpu IS NOT 1
GROUP BY waiter, holder ORDER BY 4 DESC, waiter, holder LIMIT 10
