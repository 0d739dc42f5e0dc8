-- The longest late frame of each kind, with how many are like it and the next longest of those.
SELECT frame_id, alike - 1 AS alike,
	(SELECT json_group_array(value) FROM json_each(next) WHERE value IS NOT NULL) AS alike_ids
FROM (
	SELECT frame_id, duration_ns, row_number() OVER by_length AS place, count(*) OVER kind AS alike,
		json_array(lead(frame_id, 1) OVER by_length, lead(frame_id, 2) OVER by_length,
			lead(frame_id, 3) OVER by_length) AS next
	FROM frames WHERE run_id = ?1 AND late
	WINDOW kind AS (PARTITION BY process, cause, culprit, reason, culprit_thread, function),
		by_length AS (kind ORDER BY duration_ns DESC, frame_id)
)
WHERE place = 1 ORDER BY duration_ns DESC, frame_id LIMIT 5
