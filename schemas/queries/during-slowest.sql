-- Counter rates and clocks during the slowest jobs of each run, beside the run's means.
-- param by=latency|exec|sw_queue|hw_queue: The time that ranks the jobs, and that is looked at
-- param limit=3: Jobs for each run
-- param process=: Only this process's jobs
-- empty: no finished job for which that time is sure has counters or clocks beside it; see "fenceline report"
--
-- A counter's rate comes from the intervals that overlap the job, each weighted by its overlap, and
-- is added up over CPUs and boxes. A clock is the mean of the readings during the job, or else the
-- nearest one. resolution_ns is the longest of those intervals, or how far off that reading is.
WITH timed AS (
	SELECT run_id, job_id, iif(purpose IS NULL, process, '(driver)') AS process,
		CASE :by WHEN 'exec' THEN start_ns WHEN 'hw_queue' THEN run_ns ELSE submit_ns END AS from_ns,
		CASE :by WHEN 'sw_queue' THEN run_ns WHEN 'hw_queue' THEN start_ns ELSE done_ns END AS to_ns
	FROM gpu_jobs
	WHERE (NOT suspect OR (:by IN ('latency', 'sw_queue')
			AND suspect_reason IN ('firmware_scheduled', 'out_of_order', 'ambiguous_ring')))
		AND done_ns IS NOT NULL AND off_gpu IS NOT 1
		AND (:process = '' OR (process = :process AND purpose IS NULL))
), slow AS (
	SELECT * FROM (
		SELECT *, row_number() OVER (PARTITION BY run_id ORDER BY to_ns - from_ns DESC, job_id) AS place
		FROM timed WHERE to_ns > from_ns
	) WHERE place <= :limit
), counters AS (
	-- A name without a total is shared by the unnamed events of several groups.
	SELECT run_id, name, pmu, instance, c.unit,
		1e9 * sum(c.value) / sum(iif(c.value IS NULL, 0, interval_ns)) AS rate
	FROM counter_samples AS c JOIN counter_totals USING (run_id, name)
	GROUP BY run_id, name, pmu, instance
), overlapping AS (
	SELECT run_id, job_id, name, pmu, instance, value, interval_ns,
		min(ts_ns, to_ns) - max(ts_ns - interval_ns, from_ns) AS overlap_ns
	FROM counter_samples CROSS JOIN slow USING (run_id)
	WHERE ts_ns > from_ns AND ts_ns - interval_ns < to_ns AND value IS NOT NULL
), job_counters AS (
	SELECT run_id, job_id, name, pmu, instance, max(interval_ns) AS resolution_ns,
		sum(1e9 * value / interval_ns * overlap_ns) / sum(overlap_ns) AS rate
	FROM overlapping GROUP BY run_id, job_id, name, pmu, instance
), readings AS (
	SELECT run_id, job_id, name, device, value, unit,
		max(from_ns - ts_ns, ts_ns - to_ns, 0) AS distance_ns
	FROM sensor_samples CROSS JOIN slow USING (run_id)
	WHERE name IN ('gpu_clock', 'memory_clock', 'cpu_clock')
), clocks AS (
	SELECT run_id, job_id, name, device, unit, nearest_ns, avg(value) AS mean,
		avg(iif(distance_ns = nearest_ns, value, NULL)) AS value
	FROM (
		SELECT *, min(distance_ns) OVER (PARTITION BY run_id, job_id, name, device) AS nearest_ns
		FROM readings
	) GROUP BY run_id, job_id, name, device
), figures AS (
	SELECT run_id, job_id, name, NULL AS device,
		iif(count(j.rate) = count(*), sum(j.rate), NULL) AS value,
		iif(count(c.rate) = count(*), sum(c.rate), NULL) AS run_mean,
		coalesce(unit, 'count') || '/s' AS unit, max(resolution_ns) AS resolution_ns
	FROM slow JOIN counters AS c USING (run_id)
	LEFT JOIN job_counters AS j USING (run_id, job_id, name, pmu, instance)
	GROUP BY run_id, job_id, name
	UNION ALL
	SELECT run_id, job_id, name, iif(name = 'cpu_clock', NULL, device), avg(value), avg(mean), unit,
		max(nearest_ns)
	FROM clocks GROUP BY 1, 2, 3, 4
)
SELECT run_id, r.name AS run, job_id, process, to_ns - from_ns AS time_ns, f.name, device,
	round(value, 3) AS value, round(run_mean, 3) AS run_mean, unit, resolution_ns
FROM slow JOIN figures AS f USING (run_id, job_id) JOIN runs AS r USING (run_id)
ORDER BY run_id, place, f.name, device;
