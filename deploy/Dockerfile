# From the repository's root: docker build -f deploy/Dockerfile -t crowdd .
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY crowdd crowdd
RUN python -m venv /opt/crowdd && /opt/crowdd/bin/pip install --no-cache-dir ".[web]"

FROM python:3.13-slim
COPY --from=build /opt/crowdd /opt/crowdd
ENV PATH=/opt/crowdd/bin:$PATH
USER 10001:10001
HEALTHCHECK --interval=15s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9464/health', timeout=3)"]
ENTRYPOINT ["crowdd"]
CMD ["serve", "--metrics-port", "9464", "--log-format", "json"]
