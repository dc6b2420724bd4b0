-- So that a series' commits can be listed without reading its results.
DROP INDEX results_by_series;
CREATE INDEX results_by_series ON results (series_id, id, commit_id);

CREATE INDEX sweeps_by_series ON results (series_id) WHERE purpose = 'summary';
CREATE INDEX batches_by_project ON batches (project);
