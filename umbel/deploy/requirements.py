"""Which of umbel's dependencies an image needs. The Dockerfile runs this file before anything is installed.

python requirements.py PYPROJECT
"""

import re
import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path

# Ray and the partitioners serve only simulations. Numba serves only sites, whose compose files add it.
LEFT_OUT = ("graspologic-native", "pymetis", "numba")


def for_image(requirements: Iterable[str]) -> list[str]:
    return [re.sub(r"^flwr\[.*?\]", "flwr", need) for need in requirements if not need.startswith(LEFT_OUT)]


if __name__ == "__main__":
    project = tomllib.loads(Path(sys.argv[1]).read_text("utf-8"))["project"]
    sys.stdout.write("\n".join(for_image(project["dependencies"])))
