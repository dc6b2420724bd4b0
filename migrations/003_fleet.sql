ALTER TABLE batches ADD COLUMN submitter TEXT NOT NULL DEFAULT '';
ALTER TABLE batches ADD COLUMN supersedes INTEGER NOT NULL DEFAULT 0;
CREATE INDEX batches_superseding ON batches (project, name, branch) WHERE supersedes;

ALTER TABLE jobs ADD COLUMN priority INTEGER NOT NULL DEFAULT 1; -- From 0, low, to 3, urgent.
ALTER TABLE jobs ADD COLUMN expected_seconds REAL;
ALTER TABLE jobs ADD COLUMN cancel_reason TEXT NOT NULL DEFAULT '';
-- Since its latest rerun: the first attempt, the request, and who made that.
ALTER TABLE jobs ADD COLUMN first_attempt INTEGER NOT NULL DEFAULT 1;
ALTER TABLE jobs ADD COLUMN rerun_request TEXT;
ALTER TABLE jobs ADD COLUMN rerun_by TEXT;
-- The results that counted before that rerun, and will again if it is cancelled.
ALTER TABLE jobs ADD COLUMN earlier_first_result INTEGER;
ALTER TABLE jobs ADD COLUMN earlier_last_result INTEGER;

-- The name of the token under which the lease was given; '' if tokens were not required.
ALTER TABLE attempts ADD COLUMN holder TEXT NOT NULL DEFAULT '';
-- It finished with a failure that was put down to its worker, and the job was queued again.
ALTER TABLE attempts ADD COLUMN retried INTEGER NOT NULL DEFAULT 0;

CREATE TABLE job_durations (
  kind TEXT PRIMARY KEY, -- What a job's length depends on, joined.
  seconds REAL NOT NULL -- A moving average.
) STRICT, WITHOUT ROWID;

-- Workers that get no jobs.
CREATE TABLE worker_holds (
  key TEXT PRIMARY KEY, -- A GPU's host and id, or a CPU worker's id.
  quarantined INTEGER NOT NULL CHECK (quarantined IN (0, 1)), -- Otherwise draining.
  reason TEXT NOT NULL,
  set_by TEXT NOT NULL,
  worker BLOB NOT NULL -- Worker
) STRICT;

CREATE TABLE tokens (
  hash TEXT PRIMARY KEY, -- SHA-256 of the secret.
  name TEXT NOT NULL,
  role TEXT NOT NULL CHECK (role IN ('reader', 'submitter', 'worker', 'admin')),
  create_time INTEGER NOT NULL,
  revoke_time INTEGER
) STRICT;

CREATE TABLE audit (
  id INTEGER PRIMARY KEY,
  time INTEGER NOT NULL,
  actor TEXT NOT NULL,
  action TEXT NOT NULL,
  subject TEXT NOT NULL,
  detail TEXT NOT NULL
) STRICT;
