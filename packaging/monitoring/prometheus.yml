# A whole configuration for Prometheus. If you have one already, copy the job and the rule file into it.
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - tip5-gpu-rules.yml

scrape_configs:
  # The rules know the job by this name.
  - job_name: tip5-gpu
    static_configs:
      # Each is the --api of a relay or a rig. A relay speaks for its rigs, so a farm needs only that.
      - targets: ["127.0.0.1:9789"]
