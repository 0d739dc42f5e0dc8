-- What each process's usual frame is spent on, the largest part first.
SELECT process, kind, cause, culprit, thread, mean_ns, share
FROM frame_bounds WHERE run_id = ?1 ORDER BY process, share DESC, kind, culprit, thread
