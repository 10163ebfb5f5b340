global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: streamwatch
    static_configs:
      # One target for each machine, as its [metrics] listen has it.
      - targets: ["127.0.0.1:9750"]
