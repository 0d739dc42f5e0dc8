-- What is missing, by source, with the reason and the extent of each source's first gap. A gap that
-- has no beginning or no end reaches that edge of the run.
WITH sources AS (
	SELECT source, count(*) AS gaps, sum(lost) AS lost, sum(lost IS NULL) AS uncounted, min(rowid) AS first_row
	FROM gaps WHERE run_id = ?1 GROUP BY source
)
SELECT s.source, s.gaps, s.lost, s.uncounted, g.reason,
	coalesce(g.from_ns, r.first_ns) AS first_from_ns, coalesce(g.to_ns, r.last_ns) AS first_to_ns
FROM sources AS s JOIN gaps AS g ON g.rowid = s.first_row JOIN runs AS r ON r.run_id = ?1
ORDER BY s.source
