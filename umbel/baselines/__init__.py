"""Trained baselines, for comparison. They need the `gnn` extra, and are found as plug-ins are."""
