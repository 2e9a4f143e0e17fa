# One image for the coordinator and the sites. Everything is installed here, and nothing for each run.
ARG PYTHON=3.11.9
FROM python:${PYTHON}-slim-bookworm

ENV PYTHONUNBUFFERED=1 \
    FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION=1 \
    FLWR_DISABLE_UPDATE_CHECK=1 \
    FLWR_TELEMETRY_ENABLED=0

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source && rm -r /source

# The folders are for the one-host example: a new volume takes the owner of the folder that it covers.
RUN useradd --uid 10001 --create-home umbel \
    && install -d -o umbel -g umbel /site/out /example/coordinator \
        /example/sites/north /example/sites/south /example/sites/west
USER 10001:10001
CMD ["umbel", "--help"]
