"""All that reaches into Dynamo's and Inductor's private parts.

Those move between versions. What cannot be found is left out, and never fails a job.
"""
