-- Gaps. Thinning joins :stride of them, so it shades more, never less.
SELECT source, iif(count(*) = 1, cpu, NULL) AS cpu, min(coalesce(from_ns, :origin)) - :origin AS "from",
	iif(count(to_ns) = count(*), max(to_ns) - :origin, NULL) AS "to",
	iif(count(lost) = count(*), sum(lost), NULL) AS lost, reason
FROM (SELECT *, row_number() OVER (PARTITION BY source ORDER BY from_ns) - 1 AS n FROM gaps WHERE run_id = :run)
GROUP BY source, thin_group(n, :stride, coalesce(from_ns, :origin) - :origin, to_ns - :origin)
