"""Finds and restores what a call changes, so that every call starts from the same state."""
