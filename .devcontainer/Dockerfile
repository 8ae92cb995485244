# The system that Warplab needs, for x86-64 and Arm. ./run installs the rest, in the mounted clone.
FROM python:3.12-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends fontconfig fonts-noto-cjk g++ git \
    && rm -rf /var/lib/apt/lists/*

# uv's cache and the volume that holds .venv are on different file systems.
ENV UV_LINK_MODE=copy
WORKDIR /warplab
