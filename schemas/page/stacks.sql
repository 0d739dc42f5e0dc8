-- The calls of each stack, innermost first.
SELECT stack_id, function, module, is_system FROM stacks WHERE run_id = :run ORDER BY stack_id, depth
