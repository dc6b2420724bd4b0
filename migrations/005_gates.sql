-- What a batch was last gated by, so that whoever looks at it later sees the same classes.
CREATE TABLE gate_terms (
  batch_id INTEGER PRIMARY KEY REFERENCES batches,
  terms BLOB NOT NULL -- GateTerms
) STRICT;

CREATE TABLE ignored_jobs (
  job_id INTEGER PRIMARY KEY REFERENCES jobs,
  reason TEXT NOT NULL,
  actor TEXT NOT NULL
) STRICT;

-- A job that was queued to answer a question about another.
CREATE TABLE probes (
  job_id INTEGER NOT NULL REFERENCES jobs,
  probe_id INTEGER NOT NULL REFERENCES jobs,
  question INTEGER NOT NULL, -- 0: at the merge base, 1: the same again, 2: head to head.
  shape TEXT NOT NULL,
  merge_base TEXT NOT NULL,
  withdrawn INTEGER NOT NULL DEFAULT 0, -- It gave no answer, and another may be tried.
  PRIMARY KEY (job_id, probe_id)
) STRICT, WITHOUT ROWID;

CREATE INDEX batches_by_commit ON batches (commit_id);
