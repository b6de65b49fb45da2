"""Exact counts in plain Python, and torchmetrics over them. Only the latter import torch."""
