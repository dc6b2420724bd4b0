-- A series gains the shape of its inputs, which is part of its key.
CREATE TABLE series_with_shape (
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
  UNIQUE (project, model, dtype, mode, batch_size, shape, device_name, threads, method, baseline,
          backend, backend_definition, environment, branch)
) STRICT;
INSERT INTO series_with_shape SELECT *, '' FROM series;
DROP TABLE series;
ALTER TABLE series_with_shape RENAME TO series;

-- A job's own result is number 0. An operator's or kernel's cases follow from 1, and number 0 then
-- has the purpose 'summary'. A run that only explains a failure has the purpose 'diagnosis'.
ALTER TABLE results ADD COLUMN case_number INTEGER NOT NULL DEFAULT 0;

-- The rest, but for artifacts, repeat parts of results.detail for queries.
ALTER TABLE results ADD COLUMN operator_coverage REAL;
ALTER TABLE results ADD COLUMN time_coverage REAL;

CREATE TABLE compiler_events (
  result_id INTEGER NOT NULL REFERENCES results,
  kind TEXT NOT NULL, -- graph_break, recompile, cudagraph_skip or cudagraph_partition.
  reason TEXT NOT NULL,
  file TEXT NOT NULL,
  line INTEGER NOT NULL,
  count INTEGER NOT NULL
) STRICT;
CREATE INDEX compiler_events_by_result ON compiler_events (result_id);

CREATE TABLE compile_phases (
  result_id INTEGER NOT NULL REFERENCES results,
  phase TEXT NOT NULL,
  seconds REAL NOT NULL,
  PRIMARY KEY (result_id, phase)
) STRICT, WITHOUT ROWID;

CREATE TABLE instruction_counts (
  result_id INTEGER NOT NULL REFERENCES results,
  series_id INTEGER NOT NULL REFERENCES series, -- Its own, whose method is hardware or callgrind.
  metric TEXT NOT NULL, -- call or compile.
  first INTEGER NOT NULL,
  steady INTEGER NOT NULL,
  PRIMARY KEY (result_id, metric)
) STRICT, WITHOUT ROWID;
CREATE INDEX instruction_counts_by_series ON instruction_counts (series_id);

CREATE TABLE artifacts (
  attempt_id INTEGER NOT NULL REFERENCES attempts,
  name TEXT NOT NULL,
  content BLOB NOT NULL, -- Compressed with zlib.
  PRIMARY KEY (attempt_id, name)
) STRICT;
