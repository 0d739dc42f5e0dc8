-- From release 0.1 to 0.2. In stored runs, what the older release did not work out stays NULL.

ALTER TABLE metrics ADD COLUMN left_out /* Jobs or frames that value leaves out because their figure is in doubt */ INTEGER;
ALTER TABLE metrics ADD COLUMN low /* The least that the figure can be with those counted */ REAL;
ALTER TABLE metrics ADD COLUMN high /* The most that it can be */ REAL;

ALTER TABLE gpu_jobs ADD COLUMN engine /* What the job competed for */ TEXT;
ALTER TABLE gpu_jobs ADD COLUMN client_id /* The DRM client that submitted it */ INTEGER;
ALTER TABLE gpu_jobs ADD COLUMN purpose /* Set for the driver's own jobs */ TEXT;

ALTER TABLE gpu_blocking ADD COLUMN in_doubt /* 1 if the two shared the engine in an unknown way */ INTEGER;
ALTER TABLE gpu_blocking ADD COLUMN shared_ns /* Total time for which they shared it so (ns) */ INTEGER;

ALTER TABLE vblanks ADD COLUMN scanout_ns /* When scan-out began, on CLOCK_MONOTONIC (ns) */ INTEGER;
