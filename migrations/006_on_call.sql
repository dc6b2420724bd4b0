CREATE TABLE incidents (
  id INTEGER PRIMARY KEY,
  project TEXT NOT NULL,
  title TEXT NOT NULL,
  link TEXT NOT NULL,
  opened_by TEXT NOT NULL,
  open_time INTEGER NOT NULL,
  closed_by TEXT NOT NULL DEFAULT '',
  close_time INTEGER
) STRICT;
CREATE UNIQUE INDEX incidents_open ON incidents (project, title) WHERE close_time IS NULL;

CREATE TABLE unstable_marks (
  id INTEGER PRIMARY KEY,
  project TEXT NOT NULL,
  jobs BLOB NOT NULL, -- Override.Match
  reason TEXT NOT NULL,
  marked_by TEXT NOT NULL,
  mark_time INTEGER NOT NULL,
  expiry_time INTEGER NOT NULL -- Removing a mark brings this forward.
) STRICT;

-- The terms of a job's latest rerun.
CREATE TABLE reruns (
  job_id INTEGER PRIMARY KEY REFERENCES jobs,
  runs_left INTEGER NOT NULL, -- After the one that is queued or running.
  barred_machines TEXT NOT NULL, -- A JSON array.
  called_off TEXT NOT NULL DEFAULT '' -- Why, if no worker could run it.
) STRICT;

-- A job that passes at its first attempt is in none of these three.
CREATE INDEX jobs_by_rerun_request ON jobs (rerun_request) WHERE rerun_request IS NOT NULL;
CREATE INDEX results_superseded ON results (job_id) WHERE NOT counted;
CREATE INDEX results_failed ON results (record_time, series_id, commit_id, job_id)
WHERE status = 'failed' AND attempt_id IS NOT NULL AND case_number = 0
  AND purpose IN ('benchmark', 'summary');
