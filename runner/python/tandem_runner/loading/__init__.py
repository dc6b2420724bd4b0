"""Builds a job's model and inputs, with the same values in every subject of the job."""
