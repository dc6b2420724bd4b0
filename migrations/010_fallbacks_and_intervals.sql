-- The 95% intervals of the two latencies.
ALTER TABLE results ADD COLUMN latency_low_ms REAL;
ALTER TABLE results ADD COLUMN latency_high_ms REAL;
ALTER TABLE results ADD COLUMN baseline_latency_low_ms REAL;
ALTER TABLE results ADD COLUMN baseline_latency_high_ms REAL;
ALTER TABLE results ADD COLUMN break_even_calls INTEGER;

-- The candidate fell back to eager, so history ignores any speedup that the row has.
ALTER TABLE results ADD COLUMN ran_eager INTEGER NOT NULL DEFAULT 0;
-- So far only a warning has said this. The bytes are Result.graphs = 0 and the next field's tag.
UPDATE results SET ran_eager = 1
WHERE job_id IS NOT NULL
  AND instr(detail, CAST('the candidate ran as eager, wholly or in part: ' AS BLOB))
  AND instr(detail, x'600068');
UPDATE series SET revision = revision + 1
WHERE id IN (SELECT series_id FROM results WHERE ran_eager);

DROP VIEW v_results;
CREATE VIEW v_results AS
SELECT r.id AS result_id, r.series_id, s.project, nullif(c.sha, '') AS sha,
       strftime('%Y-%m-%dT%H:%M:%SZ', c.commit_time / 1000000, 'unixepoch') AS commit_time,
       c.sort_time AS commit_order, s.branch,
       c.pull_request OR (c.branch != c.trunk AND s.branch IN ('', c.trunk)) AS pull_request,
       s.suite, s.model, s.backend, s.dtype, s.mode, s.device, s.device_name, s.device_partition,
       nullif(s.batch_size, 0) AS batch_size, s.shape, nullif(s.threads, 0) AS threads,
       s.environment, s.method,
       (SELECT b.public_id || '-' || j.position FROM jobs j JOIN batches b ON b.id = j.batch_id
        WHERE j.id = r.job_id) AS job_id,
       (SELECT source FROM imports WHERE id = r.import_id) AS source,
       r.status, nullif(r.verdict, 'unspecified') AS verdict,
       iif(r.ran_eager, NULL, r.speedup) AS speedup,
       iif(r.ran_eager, NULL, r.speedup_low) AS speedup_low,
       iif(r.ran_eager, NULL, r.speedup_high) AS speedup_high,
       r.latency_ms, r.baseline_latency_ms, r.compile_seconds, r.peak_memory_bytes, r.graph_breaks,
       coalesce(r.metrics, (
         SELECT json_group_object(
           iif(metric = 'call', 'instruction_count', 'compile_time_instruction_count'), steady)
         FROM instruction_counts WHERE result_id = r.id)) AS metrics,
       r.invalid_reason, r.ran_eager, r.latency_low_ms, r.latency_high_ms,
       r.baseline_latency_low_ms, r.baseline_latency_high_ms, r.break_even_calls
FROM current_results r JOIN series s ON s.id = r.series_id JOIN commits c ON c.id = r.commit_id;

-- A barred worker was stored as three lines: name, host and GPU id. It is now HOST/GPU or
-- HOST/NAME/CORES. The cores come from the Device in each of the job's attempts on a CPU. Its bytes
-- are the kind "cpu", 1a and the name, 22 and the id (the cores), and 28. A length follows 1a and 22.
UPDATE reruns SET barred_machines = (
  WITH
    from_name AS (
      SELECT substr(worker, instr(worker, x'0a036370751a') + 7) AS bytes FROM attempts
      WHERE job_id = reruns.job_id AND instr(worker, x'0a036370751a')),
    from_length AS (SELECT substr(bytes, instr(bytes, x'22') + 1) AS bytes FROM from_name),
    from_id AS (SELECT substr(bytes, iif(bytes < x'80', 2, 3)) AS bytes FROM from_length),
    cpus AS (SELECT CAST(substr(bytes, 1, instr(bytes, x'28') - 1) AS TEXT) AS cores FROM from_id),
    barred AS (
      SELECT name, substr(rest, 1, instr(rest, char(10)) - 1) AS host,
             nullif(substr(rest, instr(rest, char(10)) + 1), '') AS gpu
      FROM (SELECT substr(value, 1, instr(value, char(10)) - 1) AS name,
                   substr(value, instr(value, char(10)) + 1) AS rest
            FROM json_each(reruns.barred_machines)))
  SELECT json_group_array(DISTINCT host || '/' || coalesce(gpu, name || '/' || coalesce(cores, '')))
  FROM barred LEFT JOIN cpus ON gpu IS NULL)
WHERE barred_machines != '[]';
