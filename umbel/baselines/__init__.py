"""Trained baselines, for comparison. They need the `gnn` extra, and come through the plug-in door."""
