-- Whose jobs waited behind whose, the longest wait first.
SELECT waiter, holder, jobs, hw_queue_ns FROM gpu_contention
WHERE run_id = :run AND hw_queue_ns > 0 ORDER BY hw_queue_ns DESC LIMIT 3
