# What to add to Prometheus's configuration, for the Helm release tandem in the namespace tandem.
rule_files: [rules.yml]
scrape_configs:
  - job_name: tandem
    scrape_interval: 15s
    scheme: https
    authorization: {credentials_file: reader.token}
    tls_config: {ca_file: ca.crt, server_name: tandem.tandem.svc}
    static_configs:
      - targets: [tandem-metrics.tandem.svc:7071]
        labels: {namespace: tandem}
