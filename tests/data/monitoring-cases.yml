# Cases for `promtool test rules`, which scripts/check-monitoring runs.
rule_files:
  - ../../packaging/monitoring/tip5-gpu-rules.yml

tests:
  - name: a healthy farm, with a guest that misbehaves
    interval: 1m
    input_series:
      - { series: 'up{job="tip5-gpu", instance="farm"}', values: 1x30 }
      - { series: 'up{job="another", instance="printer"}', values: 0x30 }
      - { series: 'tip5_info{job="tip5-gpu", instance="farm", role="relay"}', values: 1x30 }
      - { series: 'tip5_verdict{job="tip5-gpu", instance="farm"}', values: _ 0x29 }
      - { series: 'tip5_blocks{instance="farm", fate="accepted"}', values: 0+1x30 }
      - { series: 'tip5_blocks{instance="farm", fate="orphaned"}', values: 1x30 }
      - { series: 'tip5_rig_celsius{instance="farm", rig="shed"}', values: 70x30 }
      - { series: 'tip5_rig_celsius{instance="farm", rig="stranger", guest="true"}', values: 99x30 }
      - { series: 'tip5_rig_refused_shares_total{instance="farm", rig="shed", reason="stale"}', values: 0+1x30 }
      - { series: 'tip5_rig_refused_shares_total{instance="farm", rig="stranger", guest="true", reason="invalid"}', values: 0+1x30 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 30m, exp_samples: [] }

  - name: each reason fires at once, and ends with the reason
    interval: 1m
    input_series:
      - { series: 'tip5_reason{instance="farm", kind="no_work", level="not_earning"}', values: _ 1 stale }
      - { series: 'tip5_reason{instance="farm", kind="rig_missing", subject="shed", level="degraded"}', values: _ 1 1 }
    alert_rule_test:
      - eval_time: 1m
        alertname: Tip5NotEarning
        exp_alerts:
          - exp_labels: { instance: farm, kind: no_work, level: not_earning, severity: critical }
            exp_annotations: { summary: "farm is not earning: no_work" }
      - { eval_time: 2m, alertname: Tip5NotEarning, exp_alerts: [] }
      - eval_time: 2m
        alertname: Tip5Degraded
        exp_alerts:
          - exp_labels: { instance: farm, kind: rig_missing, subject: shed, level: degraded, severity: warning }
            exp_annotations: { summary: "farm is degraded: rig_missing" }

  - name: a program that is dead, and one that never gets going
    interval: 1m
    input_series:
      - { series: 'up{job="tip5-gpu", instance="farm"}', values: 1 0x15 }
      - { series: 'tip5_info{job="tip5-gpu", instance="shed"}', values: 1x15 }
    alert_rule_test:
      - { eval_time: 1m, alertname: Tip5Down, exp_alerts: [] }
      - eval_time: 2m
        alertname: Tip5Down
        exp_alerts:
          - exp_labels: { job: tip5-gpu, instance: farm, severity: critical }
            exp_annotations: { summary: farm does not answer }
      - { eval_time: 9m, alertname: Tip5StuckStarting, exp_alerts: [] }
      - eval_time: 10m
        alertname: Tip5StuckStarting
        exp_alerts:
          - exp_labels: { job: tip5-gpu, instance: shed, severity: critical }
            exp_annotations: { summary: shed has been starting for ten minutes }

  - name: a lost block, false shares and a hot card
    interval: 1m
    input_series:
      - { series: 'tip5_blocks{instance="farm", fate="orphaned"}', values: 0x11 1x20 }
      - { series: 'tip5_rig_refused_shares_total{instance="farm", rig="shed", reason="invalid"}', values: 0x11 1x20 }
      - { series: 'tip5_device_celsius{instance="shed", device="0"}', values: 90x30 }
    alert_rule_test:
      - eval_time: 13m
        alertname: Tip5BlockLost
        exp_alerts:
          - exp_labels: { instance: farm, fate: orphaned, severity: warning }
            exp_annotations: { summary: A block of farm was orphaned }
      - { eval_time: 30m, alertname: Tip5BlockLost, exp_alerts: [] }
      - eval_time: 13m
        alertname: Tip5FalseShares
        exp_alerts:
          - exp_labels: { instance: farm, rig: shed, reason: invalid, severity: warning }
            exp_annotations: { summary: A rig of farm sends false shares }
      - eval_time: 13m
        alertname: Tip5CardHot
        exp_alerts:
          - exp_labels: { instance: shed, device: "0", severity: warning }
            exp_annotations: { summary: A card of shed is at 90 °C }
