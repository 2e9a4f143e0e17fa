"""Public benchmarks by name. Each is fetched once through PyG or OGB, then kept as a `.npz`."""

import contextlib
import logging
import re
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from umbel.datasets.layouts import ogb_arrays, pyg_arrays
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

    class Careful(getattr(datasets, kind)):  # type: ignore[misc]
        """PyG downloads in place, and later takes any file that exists for a whole one."""

        scratch: str | None = None

        @property
        def raw_dir(self) -> str:
            return self.scratch or super().raw_dir

        def download(self) -> None:
            raw = Path(self.raw_dir)
            with TemporaryDirectory(prefix=".", dir=raw) as self.scratch:
                try:
                    super().download()
                except Exception as error:  # PyG lets the errors of several HTTP clients through.
                    raise _not_downloaded(name, error, _sources(name, self), raw) from error
                for file in Path(self.raw_dir).iterdir():
                    file.replace(raw / file.name)
            self.scratch = None

        def process(self) -> None:
            try:
                super().process()
            except Exception as error:  # Each format has its own.
                raise DataError(
                    f"A file in {self.raw_dir} is not whole ({error}). Delete that folder, and run again."
                ) from error

    arguments = {"root": str(folder), "name": title} if title else {"root": str(folder / kind)}
    return pyg_arrays(Careful(**arguments, force_reload=True)[0])


def _sources(name: str, dataset: Any) -> str:
    """The files of a PyG dataset, and where they are published."""
    files = [Path(path).name for path in dataset.raw_paths]
    url = dataset.processed_url if PYG[name][0] == "WikipediaNetwork" else dataset.url.rstrip("/")
    if "geom-gcn" not in url:
        return f"{', '.join(files)} from {url}"
    tables = f"{url}/new_data/{'film' if name == 'actor' else name}"
    return f"{' and '.join(files[:2])} from {tables}, and {files[2]} to {files[-1]} from {url}/splits"


def _from_ogb(name: str, folder: Path) -> dict[str, np.ndarray]:
    from http.client import HTTPException
    from urllib.request import urlretrieve

    stem, split = OGB[name]
    archive = folder / f"{stem}.zip"
    if not archive.exists():
        try:
            with atomic(archive) as scratch:
                urlretrieve(f"{OGB_URL}/{archive.name}", scratch)
        except (OSError, HTTPException) as error:
            raise _not_downloaded(name, error, f"{archive.name} from {OGB_URL}", folder) from error
    try:
        with zipfile.ZipFile(archive) as files:
            root = zipfile.Path(files, f"{stem}/")
            arrays = ogb_arrays(root / "raw", root / "split" / split)
    except (zipfile.BadZipFile, DataError) as error:
        raise DataError(f"{archive} is not OGB's whole archive ({error}). Delete it and retry.") from error
    if name == "ogbn-products":  # Its file lists each edge once, and OGB's loader adds the reverse.
        arrays["edge_index"] = np.hstack([arrays["edge_index"], arrays["edge_index"][::-1]])
    return arrays


def _not_downloaded(name: str, error: Exception, sources: str, folder: Path) -> DataError:
    return DataError(
        f"Could not download {name} ({error}).\nFetch {sources}, put them in {folder}, and run again."
    )
