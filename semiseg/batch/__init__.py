"""Cohorts: many cases of one task, each in a child process, here or on a cluster."""
