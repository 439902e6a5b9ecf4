"""The entry points that join a job to its reports."""
