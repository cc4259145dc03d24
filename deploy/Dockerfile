# From the repository's root:
#   docker build -f deploy/Dockerfile --target cpu -t priorcheck .
#   docker build -f deploy/Dockerfile --target cuda -t priorcheck:cuda .
FROM python:3.11-slim-bookworm AS base
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin priorcheck \
    && install -d -o priorcheck -g priorcheck -m 700 /data /keys /var/cache/priorcheck
ENV PRIORCHECK_DATA_DIR=/data \
    XDG_CACHE_HOME=/var/cache \
    PRIORCHECK_KEY_FILE=/keys/priorcheck.key \
    PRIORCHECK_LISTEN__HOST=0.0.0.0 \
    PRIORCHECK_WEB__HOST=0.0.0.0 \
    PRIORCHECK_WEB__PORT=8112
WORKDIR /etc/priorcheck
VOLUME ["/data", "/keys"]
EXPOSE 11112 8112
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8112/healthz', timeout=10)"]
ENTRYPOINT ["priorcheck"]
CMD ["serve"]

# CUDA and cuDNN come as Python packages; the host gives the driver, through `docker run --gpus all`.
FROM base AS cuda
RUN --mount=target=/source pip install --no-cache-dir --constraint /source/constraints.txt "/source[cuda]"
ENV PRIORCHECK_DEVICE=cuda NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001

FROM base AS cpu
RUN --mount=target=/source pip install --no-cache-dir --constraint /source/constraints.txt /source
USER 10001
