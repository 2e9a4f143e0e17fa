"""Grids of simulations: graphs × settings × methods × seeds, from one TOML file."""
