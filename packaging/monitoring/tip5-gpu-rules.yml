# Alert rules for rigs and relays. The first two pass on the program's own verdict, so they agree with
# its dashboard. The program has already waited out the normal pauses, so those two need no `for`.
groups:
  - name: tip5-gpu
    rules:
      - alert: Tip5NotEarning
        expr: tip5_reason{level="not_earning"}
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is not earning: {{ $labels.kind }}"

      # A rig chooses its own name, so that stays in the label `subject` and out of the summary.
      - alert: Tip5Degraded
        expr: tip5_reason{level="degraded"}
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is degraded: {{ $labels.kind }}"

      # A program that is dead or stuck cannot send an alert of its own.
      - alert: Tip5Down
        expr: up{job="tip5-gpu"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: Tip5StuckStarting
        expr: tip5_info unless on (job, instance) tip5_verdict
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has been starting for ten minutes"

      - alert: Tip5BlockLost
        expr: tip5_blocks{fate=~"rejected|orphaned"} > tip5_blocks offset 10m
        labels:
          severity: warning
        annotations:
          summary: "A block of {{ $labels.instance }} was {{ $labels.fate }}"

      # The guests of an open relay are strangers, and must not be able to set off an alert.
      - alert: Tip5FalseShares
        expr: increase(tip5_rig_refused_shares_total{reason="invalid", guest!="true"}[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A rig of {{ $labels.instance }} sends false shares"

      - alert: Tip5CardHot
        expr: tip5_device_celsius > 85 or tip5_rig_celsius{guest!="true"} > 85
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A card of {{ $labels.instance }} is at {{ $value }} °C"
