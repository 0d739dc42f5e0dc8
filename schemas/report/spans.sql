-- Span names by their total time.
SELECT scope AS name,
	max(iif(metrics.name = 'span.count', CAST(value AS INTEGER), NULL)) AS count,
	coalesce(max(iif(metrics.name = 'span.time.total', left_out, NULL)), 0) AS left_out,
	max(iif(metrics.name = 'span.time.total', value, NULL)) AS total_ns,
	max(iif(metrics.name = 'span.time.total', low, NULL)) AS total_low_ns,
	max(iif(metrics.name = 'span.time.total', high, NULL)) AS total_high_ns,
	max(iif(metrics.name = 'span.time.p50', value, NULL)) AS p50_ns,
	max(iif(metrics.name = 'span.time.p50', low, NULL)) AS p50_low_ns,
	max(iif(metrics.name = 'span.time.p50', high, NULL)) AS p50_high_ns,
	max(iif(metrics.name = 'span.time.max', value, NULL)) AS max_ns,
	max(iif(metrics.name = 'span.time.max', low, NULL)) AS max_low_ns,
	max(iif(metrics.name = 'span.time.max', high, NULL)) AS max_high_ns,
	max(iif(metrics.name = 'span.cpu.total', value, NULL)) AS cpu_ns,
	max(iif(metrics.name = 'span.cpu.total', low, NULL)) AS cpu_low_ns,
	max(iif(metrics.name = 'span.cpu.total', high, NULL)) AS cpu_high_ns
FROM metrics WHERE run_id = ?1 AND scope_kind = 'span'
GROUP BY scope ORDER BY total_ns DESC, scope
