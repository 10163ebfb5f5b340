# Build from the repository's root: docker build -f deploy/Dockerfile -t streamwatch .
FROM python:3.14-slim
COPY pyproject.toml README.md LICENSE /src/
COPY streamwatch /src/streamwatch
COPY samples /src/samples
COPY systemd /src/systemd
RUN pip install --no-cache-dir /src && rm -r /src \
    && useradd --system --uid 9750 streamwatch \
    && install -d -m 700 -o streamwatch /var/lib/streamwatch
USER streamwatch
ENV STREAMWATCH_CONFIG=/etc/streamwatch/streamwatch.toml XDG_STATE_HOME=/var/lib
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9750/healthz', timeout=5)"]
ENTRYPOINT ["streamwatch"]
CMD ["run"]
