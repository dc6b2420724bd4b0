CREATE TABLE schedules (
  project TEXT NOT NULL,
  name TEXT NOT NULL,
  added_by TEXT NOT NULL,
  next_time INTEGER NOT NULL,
  failures INTEGER NOT NULL DEFAULT 0, -- Of the firing that is due at next_time.
  last_time INTEGER,
  last_batch TEXT NOT NULL DEFAULT '',
  last_commit TEXT NOT NULL DEFAULT '',
  last_error TEXT NOT NULL DEFAULT '',
  schedule BLOB NOT NULL, -- Schedule
  batch BLOB NOT NULL, -- SubmitBatchRequest, without a commit or a key. Empty once removed.
  PRIMARY KEY (project, name)
) STRICT;

CREATE TABLE webhooks (
  name TEXT PRIMARY KEY,
  -- A secret. It is '' once removed: the row stays, so that a restore does not bring it back.
  url TEXT NOT NULL,
  origin TEXT NOT NULL, -- The part of the URL that may be shown.
  project TEXT NOT NULL, -- '' for all.
  events TEXT NOT NULL, -- Joined by commas.
  added_by TEXT NOT NULL,
  delivered INTEGER NOT NULL DEFAULT 0,
  dropped INTEGER NOT NULL DEFAULT 0,
  failures INTEGER NOT NULL DEFAULT 0, -- In a row.
  retry_time INTEGER NOT NULL DEFAULT 0,
  last_error TEXT NOT NULL DEFAULT ''
) STRICT;

-- Messages that have yet to arrive.
CREATE TABLE outbox (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  webhook TEXT NOT NULL REFERENCES webhooks,
  time INTEGER NOT NULL,
  body TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX outbox_by_webhook ON outbox (webhook);

-- Batches whose end a webhook is to hear of. A thread looks for those ends, so that storing a
-- result costs nothing more.
CREATE TABLE awaited_batches (
  batch_id INTEGER PRIMARY KEY REFERENCES batches
) STRICT;

CREATE VIEW projects_awaiting_batches AS
SELECT project FROM webhooks WHERE url != '' AND instr(events, 'batch');

CREATE TRIGGER new_batch_is_awaited AFTER INSERT ON batches
WHEN EXISTS (SELECT 1 FROM projects_awaiting_batches WHERE project IN ('', new.project)) BEGIN
  INSERT INTO awaited_batches VALUES (new.id);
END;

CREATE TRIGGER rerun_is_awaited AFTER INSERT ON reruns BEGIN
  INSERT INTO awaited_batches
  SELECT b.id FROM jobs j JOIN batches b ON b.id = j.batch_id
  WHERE j.id = new.job_id AND b.id NOT IN awaited_batches
    AND EXISTS (SELECT 1 FROM projects_awaiting_batches WHERE project IN ('', b.project));
END;
