-- The functions of each run in which the most stack samples fell.
-- param limit=10: Functions for each run and event
-- empty: the runs hold no stacks; record with --stacks
--
-- Shares are of the event's weight in the whole run.
WITH events AS (
	SELECT run_id, event, total(weight) AS weight FROM profiles GROUP BY run_id, event
), ranked AS (
	SELECT *, row_number() OVER (PARTITION BY run_id, event
		ORDER BY max(self_weight, own_weight) DESC, total_weight DESC, function, module, process) AS place
	FROM function_totals
)
SELECT f.run_id, r.name AS run, f.event, process, function, module,
	round(self_weight / weight, 4) AS self_share,
	iif(is_system, NULL, round(own_weight / weight, 4)) AS own_share,
	round(total_weight / weight, 4) AS total_share
FROM ranked AS f JOIN runs AS r USING (run_id) JOIN events AS e ON e.run_id = f.run_id AND e.event IS f.event
WHERE place <= :limit
ORDER BY f.run_id, f.event, place;
