"""Simulations: one graph, dealt out to sites, exchanged on an engine, and scored."""
