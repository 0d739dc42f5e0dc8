-- Mean bandwidth of each uncore event on each socket.
-- param event=: A glob of event names; empty for CAS counts and events whose unit is a size
-- param bytes=64: Bytes for each count, where the event has no unit
-- empty: no uncore event that counts traffic fits; record one, such as UNC_M_CAS_COUNT.RD, or name yours with --param event=GLOB
--
-- An event with a unit was already scaled by the kernel's factor, and must not be multiplied by the
-- line size again. Each box's rate is over the intervals in which it counted, so groups that take
-- turns do not lower it. If a box never counted, the socket's figure is NULL.
WITH sizes (unit, bytes) AS (
	VALUES ('b', 1), ('bytes', 1), ('kb', 1e3), ('mb', 1e6), ('gb', 1e9),
		('kib', 1024), ('mib', 1048576), ('gib', 1073741824)
), boxes AS (
	SELECT run_id, name, socket, unit,
		1e9 * sum(value) / sum(iif(value IS NULL, 0, interval_ns)) AS rate
	FROM counter_samples WHERE instance GLOB 'socket*'
	GROUP BY run_id, name, socket, pmu, instance
), traffic AS (
	SELECT run_id, name, socket, rate * iif(b.unit IS NULL, :bytes, s.bytes) AS rate
	FROM boxes AS b LEFT JOIN sizes AS s ON s.unit = lower(b.unit)
	WHERE (s.bytes IS NOT NULL OR b.unit IS NULL)
		AND iif(:event = '', s.bytes IS NOT NULL OR lower(name) GLOB '*cas_count*', name GLOB :event)
)
SELECT run_id, r.name AS run, t.name AS event, socket, count(*) AS boxes,
	iif(count(rate) = count(*), CAST(round(sum(rate)) AS INTEGER), NULL) AS bytes_per_s,
	round(counted, 3) AS counted
-- A name without a total is shared by the unnamed events of several groups.
FROM traffic AS t JOIN counter_totals USING (run_id, name) JOIN runs AS r USING (run_id)
GROUP BY run_id, t.name, socket
ORDER BY run_id, t.name, socket;
