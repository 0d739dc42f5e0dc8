-- The stack samples of running threads, by event.
SELECT event, unit, sum(samples) AS samples, total(weight) AS weight, sum(cut_samples) AS cut_samples
FROM profiles WHERE run_id = ?1 GROUP BY event, unit ORDER BY samples DESC, event
