# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu -t fcluster:0.3.0-cpu .
#   docker build -f docker/Dockerfile --target cuda -t fcluster:0.3.0-cuda .
# They hold the models that the argument MODELS names: by default the detector, and no face model.
# torch's wheel brings its CUDA libraries, and the host the driver.

FROM python:3.11.17-slim-bookworm AS source
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/source/constraints.txt
WORKDIR /source
RUN python -m venv /opt/fcluster
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY deploy/prefect.yaml deploy/
COPY fcluster fcluster
COPY fcluster_core fcluster_core
COPY tasks tasks
COPY flows flows

FROM source AS cpu-packages
RUN /opt/fcluster/bin/pip install --no-deps --index-url https://download.pytorch.org/whl/cpu \
        torch==2.14.1 torchvision==0.29.1 \
    && /opt/fcluster/bin/pip install ".[kubernetes]"

FROM source AS cuda-packages
RUN /opt/fcluster/bin/pip install ".[kubernetes]"

FROM cpu-packages AS models
ARG MODELS=yunet
RUN mkdir /opt/models \
    && for name in $MODELS; do \
        /opt/fcluster/bin/fcluster models --fetch --models /opt/models $name || exit 1; done

FROM python:3.11.17-slim-bookworm AS runtime
COPY --from=models /opt/models /opt/models
RUN useradd --uid 10001 --create-home fcluster
ENV PATH=/opt/fcluster/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    FCLUSTER_MODELS=/opt/models \
    DO_NOT_TRACK=1 \
    ORT_DISABLE_TELEMETRY=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    PREFECT_UI_STATIC_DIRECTORY=/home/fcluster/ui
USER 10001
WORKDIR /home/fcluster
CMD ["fcluster", "--help"]

FROM runtime AS cuda
# GKE's device plugin mounts the driver's libraries there, and does not tell the loader of them.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,video \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64
COPY --from=cuda-packages /opt/fcluster /opt/fcluster

FROM runtime AS cpu
COPY --from=cpu-packages /opt/fcluster /opt/fcluster
