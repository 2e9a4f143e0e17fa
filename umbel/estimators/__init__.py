"""Summaries, shrinkage, ridge and readouts. Arrays in, arrays out."""
