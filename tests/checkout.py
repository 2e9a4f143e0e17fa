import shutil
from pathlib import Path

ROOT = Path(__file__).parents[1]


def copy_checkout(target):
    """The checkout as a fresh clone would have it, but with any changes that are not yet committed."""
    left_out = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "runs", "build", "dist")
    return shutil.copytree(ROOT, target, ignore=left_out)
