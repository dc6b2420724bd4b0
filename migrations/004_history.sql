-- sort_time now also keeps a commit after its parent.
ALTER TABLE commits ADD COLUMN subject TEXT NOT NULL DEFAULT '';
ALTER TABLE commits ADD COLUMN pull_request INTEGER NOT NULL DEFAULT 0;
-- From git, and '' until a sync: the commit's branch, and the name of the main one.
ALTER TABLE commits ADD COLUMN branch TEXT NOT NULL DEFAULT '';
ALTER TABLE commits ADD COLUMN trunk TEXT NOT NULL DEFAULT '';
CREATE INDEX commits_by_parent ON commits (project, parent) WHERE parent IS NOT NULL;

WITH RECURSIVE pushed (id, project, sha, time, depth) AS (
  SELECT c.id, c.project, c.sha, p.sort_time + 1, 0
  FROM commits c JOIN commits p ON p.project = c.project AND p.sha = c.parent
  WHERE p.sort_time >= c.sort_time AND (p.commit_time IS NOT NULL OR c.commit_time IS NULL)
  UNION ALL
  SELECT c.id, c.project, c.sha, p.time + 1, p.depth + 1
  FROM pushed p JOIN commits c ON c.project = p.project AND c.parent = p.sha
  WHERE c.sort_time <= p.time AND p.depth < 1000)
UPDATE commits SET sort_time = latest.time
FROM (SELECT id, max(time) AS time FROM pushed GROUP BY id) latest WHERE latest.id = commits.id;

-- Counts the times that a commit with results has moved, or has joined or left the trends.
CREATE TABLE reorderings (
  project TEXT PRIMARY KEY,
  count INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE imports (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  project TEXT NOT NULL,
  digest TEXT NOT NULL, -- Of its records.
  source TEXT NOT NULL,
  time INTEGER NOT NULL,
  after_result INTEGER NOT NULL, -- Its results have greater ids.
  transactions INTEGER NOT NULL DEFAULT 0, -- So far.
  finished INTEGER NOT NULL DEFAULT 0, -- Until then nobody sees them.
  UNIQUE (project, digest)
) STRICT;
CREATE UNIQUE INDEX imports_one_at_a_time ON imports (finished) WHERE NOT finished;

CREATE TABLE series_with_device (
  id INTEGER PRIMARY KEY,
  project TEXT NOT NULL,
  model TEXT NOT NULL,
  dtype TEXT NOT NULL,
  mode TEXT NOT NULL,
  batch_size INTEGER NOT NULL,
  device_name TEXT NOT NULL,
  threads INTEGER NOT NULL,
  method TEXT NOT NULL,
  baseline TEXT NOT NULL, -- JSON
  backend TEXT NOT NULL, -- Its name in the batch ...
  backend_definition TEXT NOT NULL, -- ... and, as JSON, what that and any overrides stood for.
  environment TEXT NOT NULL,
  branch TEXT NOT NULL,
  shape TEXT NOT NULL DEFAULT '',
  device_partition TEXT NOT NULL DEFAULT '',
  device TEXT NOT NULL DEFAULT '',
  device_model TEXT NOT NULL DEFAULT '',
  suite TEXT NOT NULL DEFAULT '',
  last_import INTEGER, -- NULL for tandem's own.
  -- It needs examining for changes unless examined = revision + its project's reorderings.
  revision INTEGER NOT NULL DEFAULT 1,
  examined INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO series_with_device (id, project, model, dtype, mode, batch_size, device_name, threads,
                                method, baseline, backend, backend_definition, environment, branch,
                                shape)
SELECT * FROM series;
DROP TABLE series;
ALTER TABLE series_with_device RENAME TO series;
-- An imported file may say no more of where it ran than the device's kind and the suite.
CREATE UNIQUE INDEX series_key ON series (
  project, model, dtype, mode, batch_size, shape, device_name, threads, method, baseline, backend,
  backend_definition, environment, branch, device_partition,
  iif(last_import IS NULL, '', json_array(device, suite)));

-- So far only an attempt's Worker has said these. A Device begins with them as fields 1 and 2.
WITH known (kind, model) AS (
  VALUES ('cuda', 'h100'), ('rocm', 'mi300'), ('xpu', 'pvc'),
         ('cuda', ''), ('rocm', ''), ('xpu', ''), ('cpu', ''))
UPDATE series SET (device, device_model) = (
  SELECT coalesce(max(kind), ''), coalesce(max(known.model), '') FROM known
  WHERE instr(
    (SELECT a.worker FROM results r JOIN attempts a ON a.id = r.attempt_id
     WHERE r.id IN (
       (SELECT max(id) FROM results WHERE series_id = series.id),
       (SELECT max(result_id) FROM instruction_counts WHERE series_id = series.id))),
    CAST(char(10, length(kind)) || kind ||
         iif(known.model = '', '', char(18, length(known.model)) || known.model) AS BLOB)));

-- An imported result's detail is a Record without what its series and commit say.
ALTER TABLE results ADD COLUMN import_id INTEGER;
ALTER TABLE results ADD COLUMN metrics TEXT; -- Record.metrics as a JSON object, for queries.
DROP INDEX results_counted_once;
CREATE UNIQUE INDEX results_counted_once ON results (job_id, series_id)
WHERE counted AND job_id IS NOT NULL;
DROP INDEX results_by_commit;
CREATE INDEX results_by_commit ON results (commit_id, id, series_id);

CREATE TRIGGER uncounting_revises_series AFTER UPDATE OF counted ON results BEGIN
  UPDATE series SET revision = revision + 1 WHERE id IN (
    SELECT new.series_id UNION SELECT series_id FROM instruction_counts WHERE result_id = new.id);
END;

CREATE TABLE invalidations (
  id INTEGER PRIMARY KEY,
  project TEXT NOT NULL,
  request_id TEXT NOT NULL,
  state TEXT NOT NULL CHECK (state IN ('unfinished', 'active', 'undone')),
  reason TEXT NOT NULL,
  series TEXT NOT NULL, -- Those that it touches, as a JSON array.
  detail BLOB NOT NULL -- Invalidation
) STRICT;

CREATE TABLE invalid_results (
  result_id INTEGER NOT NULL,
  invalidation_id INTEGER NOT NULL REFERENCES invalidations,
  PRIMARY KEY (result_id, invalidation_id)
) STRICT, WITHOUT ROWID;

-- What somebody said of the changes at a commit. The latest that matches holds.
CREATE TABLE marks (
  id INTEGER PRIMARY KEY,
  commit_id INTEGER NOT NULL REFERENCES commits,
  model TEXT NOT NULL, -- A pattern for GLOB.
  metric TEXT NOT NULL, -- '' for all.
  state INTEGER NOT NULL, -- AlertState
  note TEXT NOT NULL,
  actor TEXT NOT NULL
) STRICT;
CREATE INDEX marks_by_commit ON marks (commit_id);

-- The changes that a mark was made on, so that it follows one that later results move.
CREATE TABLE marked_changes (
  series_id INTEGER NOT NULL REFERENCES series,
  metric TEXT NOT NULL,
  mark_id INTEGER NOT NULL REFERENCES marks,
  previous_commit_id INTEGER NOT NULL REFERENCES commits,
  rising INTEGER NOT NULL
) STRICT;
CREATE INDEX marked_changes_by_series ON marked_changes (series_id);
CREATE INDEX marked_changes_by_mark ON marked_changes (mark_id, metric, rising);

-- Derived from results, and replaced whenever a series is examined.
CREATE TABLE changes (
  series_id INTEGER NOT NULL REFERENCES series,
  metric TEXT NOT NULL,
  commit_id INTEGER NOT NULL REFERENCES commits,
  previous_commit_id INTEGER NOT NULL REFERENCES commits,
  last_commit_id INTEGER REFERENCES commits, -- NULL for a step.
  before REAL,
  after REAL,
  cause TEXT NOT NULL,
  mark_id INTEGER NOT NULL, -- The latest that followed it here, or 0.
  detail BLOB NOT NULL -- Change
) STRICT;
CREATE INDEX changes_by_series ON changes (series_id);
CREATE INDEX changes_by_commit ON changes (commit_id);

-- The results that history shows.
CREATE VIEW current_results AS
SELECT r.*,
       (SELECT i.reason FROM invalid_results x JOIN invalidations i ON i.id = x.invalidation_id
        WHERE x.result_id = r.id AND i.state = 'active') AS invalid_reason
FROM results r
WHERE r.counted AND r.purpose = 'benchmark'
  AND (r.import_id IS NULL OR r.import_id IS NOT (SELECT id FROM imports WHERE NOT finished));

-- PyTorch's harness checks and times a model in separate runs: the timings of those that failed.
CREATE VIEW timings_of_wrong_answers AS
SELECT r.id AS result_id, p.id AS series_id
FROM series p
CROSS JOIN series w USING (project, model, dtype, mode, backend, device, device_name, suite)
CROSS JOIN current_results a ON a.series_id = w.id
CROSS JOIN results r ON r.commit_id = a.commit_id AND +r.series_id = p.id
WHERE p.method = 'pytorch-performance' AND w.method = 'pytorch-accuracy'
  AND (a.status = 'failed' OR a.verdict IN ('fail', 'unverifiable')) AND a.invalid_reason IS NULL;

CREATE TRIGGER accuracy_revises_timings AFTER UPDATE OF revision ON series
WHEN new.method = 'pytorch-accuracy' BEGIN
  UPDATE series SET revision = revision + 1
  WHERE project = new.project AND model = new.model AND method = 'pytorch-performance';
END;

-- A mark also holds for series that later move as some did that it was made on.
CREATE VIEW marked_or_open_changes AS
SELECT x.*, coalesce(m.state, 1) AS state, m.note, m.actor
FROM changes x LEFT JOIN marks m ON m.id = max(x.mark_id, (
  SELECT coalesce(max(k.id), 0) FROM marks k
  WHERE k.commit_id = x.commit_id
    AND EXISTS (SELECT 1 FROM marked_changes
                WHERE mark_id = k.id AND metric = x.metric AND rising = (x.after > x.before))
    AND (SELECT model FROM series WHERE id = x.series_id) GLOB k.model));

-- The rest are for notebooks, and docs/history.md promises their columns.

CREATE VIEW v_commits AS
SELECT project, sha, parent, subject, nullif(branch, '') AS branch, pull_request,
       strftime('%Y-%m-%dT%H:%M:%SZ', commit_time / 1000000, 'unixepoch') AS commit_time,
       row_number() OVER (PARTITION BY project ORDER BY sort_time, id) AS position
FROM commits WHERE sha != '';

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
       r.status, nullif(r.verdict, 'unspecified') AS verdict, r.speedup, r.speedup_low,
       r.speedup_high, r.latency_ms, r.baseline_latency_ms, r.compile_seconds, r.peak_memory_bytes,
       r.graph_breaks,
       coalesce(r.metrics, (
         SELECT json_group_object(
           iif(metric = 'call', 'instruction_count', 'compile_time_instruction_count'), steady)
         FROM instruction_counts WHERE result_id = r.id)) AS metrics,
       r.invalid_reason
FROM current_results r JOIN series s ON s.id = r.series_id JOIN commits c ON c.id = r.commit_id;

CREATE VIEW v_trusted_results AS
SELECT * FROM v_results
WHERE status = 'ok' AND coalesce(verdict, '') NOT IN ('fail', 'unverifiable')
  AND invalid_reason IS NULL AND NOT pull_request
  AND result_id NOT IN (SELECT result_id FROM timings_of_wrong_answers);

CREATE VIEW v_changes AS
SELECT x.series_id, s.project, s.branch, s.model, s.backend, s.dtype, s.mode, s.device, x.metric,
       c.sha, iif(x.last_commit_id IS NULL, 'step', 'drift') AS kind, x.before, x.after,
       100 * (x.after - x.before) / abs(x.before) AS percent, x.cause,
       CASE x.state WHEN 2 THEN 'acknowledged' WHEN 3 THEN 'expected' ELSE 'open' END AS state,
       x.note
FROM marked_or_open_changes x
JOIN series s ON s.id = x.series_id JOIN commits c ON c.id = x.commit_id;
