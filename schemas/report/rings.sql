-- Each ring's load and latency, the busiest first.
SELECT scope AS timeline, jobs, busy, exec_ns, latency_p50_ns, latency_p95_ns, latency_p99_ns, latency_max_ns
FROM gpu_summary WHERE run_id = ?1 AND scope_kind = 'timeline' ORDER BY exec_ns DESC, scope
