"""Runs many trainings on a cluster so that any part of it may die.

The `Ledger`, in storage, is the truth. Ray Tune runs attempts at whatever it shows as unfinished,
and the `Mirror` makes MLflow agree with it. Sweeps and the papers' tables are both a `Study`.
"""
