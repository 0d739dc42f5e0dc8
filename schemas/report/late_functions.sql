-- The functions that grew in late frames, by how much.
SELECT process, function, module, late_ns, on_time_ns, late_samples, late_frames, on_time_frames
FROM late_functions WHERE run_id = ?1 ORDER BY late_ns - on_time_ns DESC, process, function, module
