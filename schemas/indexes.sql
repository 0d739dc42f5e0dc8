-- With these and the primary keys, one run's rows are found without reading another's. Rows arrive
-- by run and nearly in time order, so each index only grows at its end.
--
-- Scratch databases go without. They hold few runs, and an index on run_id stops SQLite from
-- building a better one for a join. `fenceline query` adds those in which it searches a range.

CREATE INDEX IF NOT EXISTS notes_by_run ON notes (run_id);
CREATE INDEX IF NOT EXISTS triggers_by_run ON triggers (run_id);
CREATE INDEX IF NOT EXISTS event_counts_by_run ON event_counts (run_id);
CREATE INDEX IF NOT EXISTS gpu_dependencies_by_run ON gpu_dependencies (run_id);
CREATE INDEX IF NOT EXISTS fence_waits_by_time ON fence_waits (run_id, start_ns);
CREATE INDEX IF NOT EXISTS gpu_blocking_by_run ON gpu_blocking (run_id);
CREATE INDEX IF NOT EXISTS gpu_sharing_by_run ON gpu_sharing (run_id);
CREATE INDEX IF NOT EXISTS thread_totals_by_run ON thread_totals (run_id);
CREATE INDEX IF NOT EXISTS series_by_run ON series (run_id);
CREATE INDEX IF NOT EXISTS counter_totals_by_run ON counter_totals (run_id);
CREATE INDEX IF NOT EXISTS frame_causes_by_run ON frame_causes (run_id);
CREATE INDEX IF NOT EXISTS late_functions_by_run ON late_functions (run_id);
CREATE INDEX IF NOT EXISTS modules_by_run ON modules (run_id);
CREATE INDEX IF NOT EXISTS profiles_by_run ON profiles (run_id);
CREATE INDEX IF NOT EXISTS function_totals_by_run ON function_totals (run_id);
CREATE INDEX IF NOT EXISTS cpu_slices_by_time ON cpu_slices (run_id, start_ns);
CREATE INDEX IF NOT EXISTS thread_samples_by_time ON thread_samples (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS polls_by_time ON polls (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS counter_samples_by_time ON counter_samples (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS register_samples_by_time ON register_samples (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS sensor_samples_by_time ON sensor_samples (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS vblanks_by_time ON vblanks (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS markers_by_time ON markers (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS trace_events_by_time ON trace_events (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS spans_by_time ON spans (run_id, start_ns);
CREATE INDEX IF NOT EXISTS presents_by_time ON presents (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS flips_by_time ON flips (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS gpu_submissions_by_time ON gpu_submissions (run_id, submit_ns);
CREATE INDEX IF NOT EXISTS frame_path_by_frame ON frame_path (run_id, frame_id);
CREATE INDEX IF NOT EXISTS frame_bounds_by_run ON frame_bounds (run_id);
CREATE INDEX IF NOT EXISTS stack_samples_by_time ON stack_samples (run_id, ts_ns);
CREATE INDEX IF NOT EXISTS thread_states_by_time ON thread_states (run_id, start_ns);

-- For joins of intervals; see duration_classes in views.sql.
CREATE INDEX IF NOT EXISTS cpu_slices_by_length ON cpu_slices (run_id, length(duration_ns), start_ns);
CREATE INDEX IF NOT EXISTS thread_states_by_length ON thread_states (run_id, length(duration_ns), start_ns);
