# Any Debian-based image with Python 3.15+, its headers and its venv module.
ARG BASE_IMAGE=python:3.15-slim

FROM ${BASE_IMAGE} AS build
# Debian drops old versions from its mirrors, so pinning these would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
 && apt-get install -y --no-install-recommends gcc libc6-dev \
 && rm -rf /var/lib/apt/lists/*
ARG EXTRAS=apprise,connectors,hidden,sigma
WORKDIR /source
COPY . .
RUN python3 -m venv /opt/chronicle \
 && /opt/chronicle/bin/pip install --no-cache-dir --constraint requirements.lock ".[${EXTRAS}]" \
 && version="$(/opt/chronicle/bin/chronicle --version)" \
 && case "$version" in *"(compiled)") ;; *) echo "$version: the base image lacks Python's headers"; exit 1 ;; esac

FROM ${BASE_IMAGE}
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin chronicle \
 && install -d -o chronicle -g chronicle /data
COPY --from=build /opt/chronicle /opt/chronicle
COPY samples /samples
ENV PATH=/opt/chronicle/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    CHRONICLE_HOST=0.0.0.0 \
    CHRONICLE_PORT=8000 \
    CHRONICLE_DATA=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
# http.client ignores the proxy settings that a container often inherits.
# Like the service, the check ignores the CHRONICLE_PORT=tcp://... that Kubernetes and Docker links set.
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s CMD ["python3", "-I", "-c", "\
import http.client, os, sys; \
port = os.environ.get('CHRONICLE_PORT', '').strip(); \
service = http.client.HTTPConnection('127.0.0.1', int(port) if port.isdecimal() else 8000, timeout=4); \
service.request('GET', '/health'); \
sys.exit(service.getresponse().status != 200)"]
ENTRYPOINT ["chronicle"]
CMD ["serve"]
