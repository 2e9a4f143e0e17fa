"""Graphs kept as a node table and an edge list, in files or in Python objects.

Every source becomes a `Table`, and `assemble` turns tables into the graph. Nothing here is imported
until a table is read, so arrays load without DuckDB.
"""
