-- From release 0.1 to 0.2. In stored runs, what the older release did not work out stays NULL.

ALTER TABLE metrics ADD COLUMN left_out /* Jobs or frames that value leaves out because their figure is in doubt */ INTEGER;
ALTER TABLE metrics ADD COLUMN low /* The least that the figure can be with those counted */ REAL;
ALTER TABLE metrics ADD COLUMN high /* The most that it can be */ REAL;

-- Release 0.1 left suspect and incomplete jobs out of every figure, and stored no bounds.
UPDATE metrics SET left_out = (
	SELECT nullif(CAST(total(value) AS INTEGER), 0) FROM metrics AS m
	WHERE m.run_id = metrics.run_id AND m.name IN ('gpu.incomplete', 'gpu.suspect')
		AND m.scope = metrics.scope AND m.scope_kind = metrics.scope_kind
) WHERE name GLOB 'gpu.*' AND name NOT IN ('gpu.incomplete', 'gpu.suspect', 'gpu.stuck');
-- Likewise suspect frames. Without a loss inside the window they lie before it, and are no part of the run.
UPDATE metrics SET left_out = (
	SELECT nullif(CAST(value AS INTEGER), 0) FROM metrics AS m
	WHERE m.run_id = metrics.run_id AND m.name = 'frame.suspect'
) WHERE name GLOB 'frame.*' AND name != 'frame.suspect'
	AND run_id IN (SELECT run_id FROM runs WHERE damaged OR covered_from_ns > window_from_ns);

ALTER TABLE gpu_jobs ADD COLUMN engine /* What the job competed for */ TEXT;
ALTER TABLE gpu_jobs ADD COLUMN client_id /* The DRM client that submitted it */ INTEGER;
ALTER TABLE gpu_jobs ADD COLUMN purpose /* Set for the driver's own jobs */ TEXT;

ALTER TABLE gpu_blocking ADD COLUMN in_doubt /* 1 if the two shared the engine in an unknown way */ INTEGER;
ALTER TABLE gpu_blocking ADD COLUMN shared_ns /* Total time for which they shared it so (ns) */ INTEGER;

ALTER TABLE vblanks ADD COLUMN scanout_ns /* When scan-out began, on CLOCK_MONOTONIC (ns) */ INTEGER;
