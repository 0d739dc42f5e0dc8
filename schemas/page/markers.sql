-- One of each :stride markers of each process. Those that begin or end a span are often most of them, so the others
-- have a stride of their own, and are all kept up to :limit. `of_span` follows analyze/trackers/spans/markers.c.
WITH sorted AS NOT MATERIALIZED (
	SELECT *, coalesce(text = 'E' OR text GLOB '[EF]|*' OR text GLOB '[BS]|[0-9]*|*' OR ltrim(text) GLOB '(end_ctx=*)'
		OR text GLOB '*(begin_ctx=*)' OR text GLOB '*(duration=*)' OR text GLOB '*(lduration=*)', 0) AS of_span
	FROM markers WHERE run_id = :run
)
SELECT pid, tid, ts_ns - :origin AS at, iif(length(text) > 300, substr(text, 1, 300) || '...', text) AS text, of_span
FROM (SELECT *, row_number() OVER (PARTITION BY pid, of_span ORDER BY ts_ns) - 1 AS n FROM sorted)
WHERE n % iif(of_span, :stride, (SELECT (count(*) + :limit - 1) / :limit FROM sorted WHERE NOT of_span)) = 0
	OR is_whole(ts_ns - :origin, NULL)
ORDER BY pid, ts_ns
