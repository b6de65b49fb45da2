"""Runs many trainings on a cluster so that any part of it may die.

A `StudyState`, in storage, records each trial. Ray Tune runs attempts at the unfinished ones, and
`MlflowSync` copies the records to MLflow. Sweeps and the papers' tables are both a `Study`.
"""
