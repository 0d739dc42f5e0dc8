-- What is missing, by source, with the first reason of each.
SELECT source, count(*) AS gaps, sum(lost) AS lost, sum(lost IS NULL) AS uncounted,
	(SELECT reason FROM gaps WHERE run_id = ?1 AND source = g.source ORDER BY rowid LIMIT 1) AS reason
FROM gaps AS g WHERE run_id = ?1 GROUP BY source ORDER BY source
