"""Make a graph with tabular features and a rare class, from MovieLens (Harper and Konstan 2015).

    python benchmarks/movies.py ml-latest-small movies

A node is a film with five ratings or more, and its class is whether it is a horror film. Edges join it to the
ten films whose raters are most like its own.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

FEWEST_RATINGS, NEIGHBOURS = 5, 10

source, out = map(Path, sys.argv[1:])
ratings = pd.read_csv(source / "ratings.csv")
nodes = ratings.groupby("movieId").rating.agg(ratings="size", mean="mean", spread="std")
nodes = nodes[nodes.ratings >= FEWEST_RATINGS]
films = pd.read_csv(source / "movies.csv", index_col="movieId").loc[nodes.index]
nodes["year"] = films.title.str.extract(r"\((\d{4})\)\s*$")[0]
nodes["label"] = np.where(films.genres.str.contains("Horror"), "horror", "other")

raters = pd.crosstab(ratings.movieId, ratings.userId).loc[nodes.index].to_numpy(float)
raters = raters / np.linalg.norm(raters, axis=1, keepdims=True)
cosines = raters @ raters.T
np.fill_diagonal(cosines, -1)
nearest = np.argsort(-cosines, axis=1, kind="stable")[:, :NEIGHBOURS]

out.mkdir(exist_ok=True)
nodes.to_csv(out / "nodes.csv", index_label="id")
edges = {"source": nodes.index.repeat(NEIGHBOURS), "target": nodes.index[nearest.ravel()]}
pd.DataFrame(edges).to_csv(out / "edges.csv", index=False)
