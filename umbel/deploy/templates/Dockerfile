# The image of a coordinator or a site. Everything is installed here, and nothing for each run.
ARG PYTHON=3.14
FROM python:${PYTHON}-slim-bookworm

# Containers run with a read-only root, so Numba keeps what it compiles in /tmp.
ENV PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/tmp/numba \
    FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION=1 \
    FLWR_DISABLE_UPDATE_CHECK=1 \
    FLWR_TELEMETRY_ENABLED=0

# More for pip to install: Numba at a site, and any plug-in strategy.
ARG PACKAGES=""
COPY pyproject.toml constraints.txt umbel/deploy/requirements.py /source/
# LightGBM needs libgomp. Flower needs uv only to install packages for a run, and uvloop and watchfiles not at all.
# The libraries' own tests and stubs go too, but for those in numpy/_core, which some versions of numpy.testing import.
RUN export PYTHONDONTWRITEBYTECODE=1 \
    && apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && apt-get clean \
    && python /source/requirements.py /source/pyproject.toml >/source/requirements.txt \
    && pip install --no-cache-dir --no-compile --constraint /source/constraints.txt \
        --requirement /source/requirements.txt $PACKAGES \
    && pip uninstall --yes uv uvloop watchfiles \
    && find /usr/local/lib -regextype egrep -regex '.*-packages/(Crypto|mpmath|networkx|numba|numpy|scipy)/.*' \
        \( -name tests -o -name SelfTest -o -name '*.pyi' \) ! -path '*/numpy/_core/*' -prune -exec rm -r {} + \
    && rm -r /source /var/lib/apt/lists/*

COPY . /source
# One small exchange proves the install, and leaves bytecode for just the modules that are used.
# The folders are for the one-host example: a new volume takes the owner of the folder that it covers.
RUN PYTHONDONTWRITEBYTECODE=1 pip install --no-cache-dir --no-deps /source \
    && UMBEL_HOME=/tmp/check umbel simulate --partition random --sites 3 --masked --out /tmp/check \
    && python -c "import flwr.cli.app, flwr.superlink.cli, lightgbm, umbel.cli.deploy, umbel.datasets.tabular" \
    && case "$PACKAGES" in *numba*) python -c "import numba; numba.njit(lambda: 0)()" ;; esac \
    && rm -rf /source /tmp/* \
    && useradd --uid 10001 --home-dir /tmp umbel \
    && install -d -o umbel -g umbel /site/out /site/state /example/coordinator \
        /example/sites/north /example/sites/south /example/sites/west \
        /example/sites/north/state /example/sites/south/state /example/sites/west/state
USER 10001:10001
CMD ["umbel", "--help"]
