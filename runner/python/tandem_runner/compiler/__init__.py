"""Holds all code that uses private parts of Dynamo and Inductor.

Those parts move between versions. A part that cannot be found is skipped, and never fails a job.
"""
