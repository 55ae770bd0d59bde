# Prometheus as docker-compose.yml runs it.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: toolgate
    authorization:
      credentials_file: /run/toolgate/admin-token
    static_configs:
      - targets: ["toolgate:8701"]
