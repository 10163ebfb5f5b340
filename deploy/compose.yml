# Both use the host's network, so that what listens on loopback stays on loopback, and RTSP over UDP works.
services:
  streamwatch:
    build: {context: .., dockerfile: deploy/Dockerfile}
    network_mode: host
    restart: unless-stopped
    stop_grace_period: 30s
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits: {core: 0}
    volumes:
      - ./streamwatch.toml:/etc/streamwatch/streamwatch.toml:ro
      - state:/var/lib/streamwatch
  prometheus:
    image: prom/prometheus
    network_mode: host
    restart: unless-stopped
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus, "--web.listen-address=127.0.0.1:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./rules.yml:/etc/prometheus/rules.yml:ro
      - metrics:/prometheus
volumes:
  state:
  metrics:
