CREATE TABLE bisections (
  id INTEGER PRIMARY KEY,
  public_id TEXT NOT NULL UNIQUE,
  project TEXT NOT NULL,
  -- A confirmation runs only the two ends. It and an automatic search are the coordinator's own.
  origin TEXT NOT NULL CHECK (origin IN ('asked', 'confirmation', 'automatic')),
  state INTEGER NOT NULL, -- BisectionState
  batch_id INTEGER REFERENCES batches, -- The one that it waits for. NULL once it has ended.
  series_id INTEGER REFERENCES series,
  -- If it is about an alert: the series' change, which later results may move between the bounds.
  alert_commit_id INTEGER REFERENCES commits,
  after_commit_id INTEGER REFERENCES commits,
  last_commit_id INTEGER REFERENCES commits,
  alert_slowdown REAL,
  detail BLOB NOT NULL -- Bisection
) STRICT;
CREATE INDEX bisections_running ON bisections (batch_id) WHERE batch_id IS NOT NULL;
CREATE INDEX bisections_by_project ON bisections (project);
CREATE INDEX bisections_by_series ON bisections (series_id);
CREATE INDEX bisections_by_alert ON bisections (alert_commit_id);

-- Apart, as it is large and never changes.
CREATE TABLE bisection_plans (
  bisection_id INTEGER PRIMARY KEY REFERENCES bisections,
  plan BLOB NOT NULL -- BisectionPlan
) STRICT;

-- The changes that webhooks have been told of, with bounds as above.
CREATE TABLE announced_changes (
  series_id INTEGER NOT NULL REFERENCES series,
  commit_id INTEGER NOT NULL REFERENCES commits,
  after_commit_id INTEGER NOT NULL REFERENCES commits,
  last_commit_id INTEGER NOT NULL REFERENCES commits,
  PRIMARY KEY (series_id, commit_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX announced_changes_by_commit ON announced_changes (commit_id);

-- What is known by now is no news.
INSERT OR IGNORE INTO announced_changes
SELECT series_id, commit_id, previous_commit_id, coalesce(last_commit_id, commit_id) FROM changes;
