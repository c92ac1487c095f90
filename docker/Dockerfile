# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu -t fcluster:0.4.0-cpu .
#   docker build -f docker/Dockerfile --target cuda -t fcluster:0.4.0-cuda .
# docs/containers.md describes the arguments.

# Any Debian with Python 3.11 to 3.14 and its venv module will do.
ARG BASE_IMAGE=python:3.11.17-slim-bookworm

FROM $BASE_IMAGE AS source
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/source/constraints.txt
WORKDIR /source
RUN python3 -m venv /opt/fcluster
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY deploy/prefect.yaml deploy/
COPY fcluster fcluster
COPY fcluster_core fcluster_core
COPY tasks tasks
COPY flows flows

FROM source AS cpu-packages
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN /opt/fcluster/bin/pip install --no-deps ${TORCH_INDEX:+--index-url $TORCH_INDEX} \
        torch torchvision \
    && /opt/fcluster/bin/pip install ".[kubernetes]"

# torch's wheel on PyPI brings its CUDA libraries, and the host the driver.
FROM source AS cuda-packages
RUN /opt/fcluster/bin/pip install ".[kubernetes]"

# `--build-context models=FOLDER` puts a folder of model files in the place of this empty stage.
FROM scratch AS models

FROM cpu-packages AS fetched-models
COPY --from=models / /opt/models
ARG MODELS=yunet
RUN for name in $MODELS; do \
        /opt/fcluster/bin/fcluster models --fetch --models /opt/models $name || exit 1; done \
    && chmod -R a+rX /opt/models

FROM $BASE_IMAGE AS runtime
COPY --from=fetched-models /opt/models /opt/models
RUN useradd --uid 10001 --create-home fcluster
ENV PATH=/opt/fcluster/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    FCLUSTER_MODELS=/opt/models \
    DO_NOT_TRACK=1 \
    ORT_DISABLE_TELEMETRY=1 \
    TORCH_DISABLE_NATIVE_JIT=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    PREFECT_UI_STATIC_DIRECTORY=/home/fcluster/ui
USER 10001
WORKDIR /home/fcluster
CMD ["fcluster", "--help"]

FROM runtime AS cuda
# GKE's device plugin mounts the driver's libraries there, and does not tell the loader of them.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64
COPY --from=cuda-packages /opt/fcluster /opt/fcluster

FROM runtime AS cpu
COPY --from=cpu-packages /opt/fcluster /opt/fcluster
