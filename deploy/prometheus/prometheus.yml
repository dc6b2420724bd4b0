# Add this to Prometheus's configuration. It assumes a Helm release and namespace named tandem.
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
