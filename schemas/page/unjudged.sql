-- The suspect frames, which no metric counts.
SELECT count(*) AS frames FROM frames WHERE run_id = :run AND suspect
