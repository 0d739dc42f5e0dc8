-- The hottest functions of each event. Shares are of that event's weight in the whole run.
WITH events AS (
	SELECT event, unit, sum(samples) AS samples, total(weight) AS weight
	FROM profiles WHERE run_id = ?1 GROUP BY event, unit
), ranked AS (
	SELECT f.*, e.unit, e.samples, e.weight, row_number() OVER (PARTITION BY f.event
		ORDER BY max(self_weight, own_weight) DESC, total_weight DESC, function, module, process) AS place
	FROM function_totals AS f JOIN events AS e ON e.event IS f.event WHERE f.run_id = ?1
)
SELECT process, event, unit, function, module, is_system, self_weight, own_weight, total_weight,
	self_weight / weight AS self_share, iif(is_system, NULL, own_weight / weight) AS own_share,
	total_weight / weight AS total_share
FROM ranked WHERE place <= 100 ORDER BY samples DESC, event, place
