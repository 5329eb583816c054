# Scrapes `perfcore export`. Copy the job into your own configuration, with one target for each machine.

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: perfcore
    # The same as the exporter's --window, so that the scrapes of a metric leave no time out.
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:17373"]
