"""Public benchmarks by name. Each is fetched once through PyG or OGB, then kept as a `.npz`."""

import contextlib
import gzip
import logging
import re
import sys
import zipfile
from pathlib import Path

import numpy as np

from umbel.datasets.arrays import MASKS, pyg_arrays
from umbel.errors import DataError, needs_extra
from umbel.files import atomic, home

log = logging.getLogger(__name__)

# Our name: PyG's dataset class, and its name there.
PYG = {
    "cora": ("Planetoid", "Cora"),
    "citeseer": ("Planetoid", "CiteSeer"),
    "pubmed": ("Planetoid", "PubMed"),
    "computers": ("Amazon", "Computers"),
    "photo": ("Amazon", "Photo"),
    "coauthor-cs": ("Coauthor", "CS"),
    "coauthor-physics": ("Coauthor", "Physics"),
    "wikics": ("WikiCS", None),
    "texas": ("WebKB", "Texas"),
    "cornell": ("WebKB", "Cornell"),
    "wisconsin": ("WebKB", "Wisconsin"),
    "chameleon": ("WikipediaNetwork", "Chameleon"),
    "squirrel": ("WikipediaNetwork", "Squirrel"),
    "actor": ("Actor", None),
    "roman-empire": ("HeterophilousGraphDataset", "Roman-empire"),
}
# Our name: OGB's archive, and its public split.
OGB = {"ogbn-arxiv": ("arxiv", "time"), "ogbn-products": ("products", "sales_ranking")}
OGB_URL = "https://snap.stanford.edu/ogb/data/nodeproppred"
NAMES = (*PYG, *OGB)


def benchmark_name(spelling: str) -> str | None:
    """Our name for a benchmark however it is spelled (`Amazon_Photo`, `CS`), or None."""

    def bare(name: str) -> str:
        return re.sub(r"^(amazon|coauthor|ogbn)|[-_ ]", "", name.lower())

    return next((name for name in NAMES if bare(name) == bare(spelling)), None)


def benchmark_file(name: str) -> Path:
    """The benchmark's `.npz`, fetched and converted if this is its first use."""
    folder = home() / "datasets"
    path = folder / f"{name}.npz"
    if not path.exists():
        log.info("Preparing %s in %s. This happens once.", name, folder)
        with contextlib.redirect_stdout(sys.stderr):
            arrays = _from_ogb(name, folder) if name in OGB else _from_pyg(name, folder)
        with atomic(path) as scratch:
            np.savez(scratch, allow_pickle=False, **arrays)
    return path


def _from_pyg(name: str, folder: Path) -> dict[str, np.ndarray]:
    with needs_extra("gnn"):
        from torch_geometric import datasets

    kind, title = PYG[name]

    class Explained(getattr(datasets, kind)):  # type: ignore[misc]
        def download(self) -> None:
            try:
                super().download()
            except Exception as error:  # PyG lets the errors of several HTTP clients through.
                files = ", ".join(Path(path).name for path in self.raw_paths)
                raise _not_downloaded(name, error, files, self.url, Path(self.raw_dir)) from error

    arguments = {"root": str(folder), "name": title} if title else {"root": str(folder / kind)}
    return pyg_arrays(Explained(**arguments)[0])


def _from_ogb(name: str, folder: Path) -> dict[str, np.ndarray]:
    """Read OGB's archive of CSV files directly: its own loader caches a pickle and asks questions."""
    from urllib.request import urlretrieve

    stem, split = OGB[name]
    archive = folder / f"{stem}.zip"
    if not archive.exists():
        try:
            with atomic(archive) as scratch:
                urlretrieve(f"{OGB_URL}/{archive.name}", scratch)
        except OSError as error:
            raise _not_downloaded(name, error, archive.name, OGB_URL, folder) from error

    def table(member: str, dtype: type) -> np.ndarray:
        try:
            with zipfile.ZipFile(archive) as files, gzip.open(files.open(f"{stem}/{member}.csv.gz")) as rows:
                return np.loadtxt(rows, dtype, delimiter=",", ndmin=2)
        except (zipfile.BadZipFile, KeyError) as error:
            raise DataError(
                f"{archive} is not OGB's whole archive ({error}). Delete it and retry."
            ) from error

    edges, y = table("raw/edge", np.int32).T, table("raw/node-label", np.int32)
    if name == "ogbn-products":  # Its file lists each edge once, and OGB's loader adds the reverse.
        edges = np.hstack([edges, edges[::-1]])
    arrays = {"x": table("raw/node-feat", np.float32), "edge_index": edges, "y": y}
    for mask, part in zip(MASKS, ("train", "valid", "test"), strict=True):
        arrays[mask] = np.isin(np.arange(len(y)), table(f"split/{split}/{part}", np.int32))
    return arrays


def _not_downloaded(name: str, error: Exception, files: str, url: str, folder: Path) -> DataError:
    return DataError(
        f"Could not download {name} ({error}).\nFetch {files} from {url}, put them in {folder}, and run again."
    )
