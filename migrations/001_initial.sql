-- Times are microseconds since 1970. A BLOB is the Protobuf message that its comment names.

CREATE TABLE commits (
  id INTEGER PRIMARY KEY,
  project TEXT NOT NULL,
  sha TEXT NOT NULL, -- '' stands for all that was submitted without a commit.
  parent TEXT,
  commit_time INTEGER,
  sort_time INTEGER NOT NULL, -- commit_time, or failing that when tandem first heard of it.
  UNIQUE (project, sha)
) STRICT;
CREATE INDEX commits_in_order ON commits (project, sort_time);

CREATE TABLE batches (
  id INTEGER PRIMARY KEY,
  public_id TEXT NOT NULL UNIQUE,
  project TEXT NOT NULL,
  idempotency_key TEXT,
  name TEXT NOT NULL,
  commit_id INTEGER NOT NULL REFERENCES commits,
  branch TEXT NOT NULL,
  submit_time INTEGER NOT NULL,
  spec BLOB NOT NULL, -- BatchSpec
  UNIQUE (project, idempotency_key)
) STRICT;

-- By digest, as CI sends the same files with every batch.
CREATE TABLE file_contents (
  digest TEXT PRIMARY KEY,
  content BLOB NOT NULL
) STRICT;

CREATE TABLE batch_files (
  batch_id INTEGER NOT NULL REFERENCES batches,
  name TEXT NOT NULL,
  path TEXT NOT NULL,
  digest TEXT NOT NULL REFERENCES file_contents,
  PRIMARY KEY (batch_id, name)
) STRICT;

CREATE TABLE jobs (
  id INTEGER PRIMARY KEY,
  batch_id INTEGER NOT NULL REFERENCES batches,
  position INTEGER NOT NULL,
  status TEXT NOT NULL
    CHECK (status IN ('queued', 'running', 'ok', 'failed', 'skipped', 'cancelled')),
  attempts INTEGER NOT NULL DEFAULT 0, -- Also the number of the latest.
  finish_time INTEGER,
  spec BLOB NOT NULL, -- JobSpec
  UNIQUE (batch_id, position)
) STRICT;
CREATE INDEX jobs_unfinished ON jobs (id) WHERE status IN ('queued', 'running');

CREATE TABLE attempts (
  id INTEGER PRIMARY KEY,
  job_id INTEGER NOT NULL REFERENCES jobs,
  number INTEGER NOT NULL,
  token TEXT NOT NULL UNIQUE,
  request_id TEXT NOT NULL,
  -- lost: its lease ran out or its worker restarted. released: its worker gave it up.
  outcome TEXT NOT NULL CHECK (outcome IN ('running', 'finished', 'lost', 'released', 'cancelled')),
  start_time INTEGER NOT NULL,
  end_time INTEGER,
  worker_id TEXT NOT NULL,
  worker BLOB NOT NULL, -- Worker
  spec BLOB NOT NULL, -- JobSpec, as settled for the worker's device.
  UNIQUE (job_id, number)
) STRICT;

CREATE TABLE log_pieces (
  attempt_id INTEGER NOT NULL REFERENCES attempts,
  end_offset INTEGER NOT NULL,
  data BLOB NOT NULL,
  PRIMARY KEY (attempt_id, end_offset)
) STRICT;

CREATE TABLE samples (
  attempt_id INTEGER NOT NULL REFERENCES attempts,
  pair INTEGER NOT NULL,
  data BLOB NOT NULL, -- PairSamples
  PRIMARY KEY (attempt_id, pair)
) STRICT;

-- Results are comparable when they share all of this. What is not known is '' or 0.
CREATE TABLE series (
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
  backend_definition TEXT NOT NULL, -- ... and, as JSON, what that stood for.
  environment TEXT NOT NULL,
  branch TEXT NOT NULL,
  UNIQUE (project, model, dtype, mode, batch_size, device_name, threads, method, baseline, backend,
          backend_definition, environment, branch)
) STRICT;

CREATE TABLE results (
  id INTEGER PRIMARY KEY,
  series_id INTEGER NOT NULL REFERENCES series,
  commit_id INTEGER NOT NULL REFERENCES commits,
  job_id INTEGER REFERENCES jobs,
  attempt_id INTEGER REFERENCES attempts, -- NULL when the coordinator itself ended the job.
  counted INTEGER NOT NULL CHECK (counted IN (0, 1)), -- It is its job's latest.
  purpose TEXT NOT NULL, -- 'benchmark' or 'calibration'. Only benchmarks belong in trends.
  record_time INTEGER NOT NULL,
  -- These repeat parts of `detail`, for queries.
  status TEXT NOT NULL CHECK (status IN ('ok', 'failed', 'skipped')),
  verdict TEXT NOT NULL,
  speedup REAL,
  speedup_low REAL,
  speedup_high REAL,
  latency_ms REAL,
  baseline_latency_ms REAL,
  compile_seconds REAL,
  peak_memory_bytes INTEGER,
  graph_breaks INTEGER,
  detail BLOB NOT NULL -- Result
) STRICT;
CREATE UNIQUE INDEX results_counted_once ON results (job_id, series_id) WHERE counted;
CREATE INDEX results_by_commit ON results (commit_id);
CREATE INDEX results_by_series ON results (series_id);
