-- The frames that get an explanation: the :explained longest late ones, and the longest of all.
SELECT * FROM (SELECT frame_id FROM frames WHERE run_id = :run AND late ORDER BY duration_ns DESC, frame_id LIMIT :explained)
UNION
SELECT * FROM (SELECT frame_id FROM frames WHERE run_id = :run AND NOT suspect ORDER BY duration_ns DESC, frame_id LIMIT 20)
