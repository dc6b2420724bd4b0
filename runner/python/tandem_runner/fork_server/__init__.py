"""Imports libraries once, and forks a subject for each side of each job."""
