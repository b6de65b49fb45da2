"""Benchmarks, which measure speed as ratios within one run."""
