# Alerts on whether the counts can be trusted. alerts_test.yml shows when each fires.

groups:
  - name: perfcore
    rules:
      - alert: PerfcoreExporterDown
        expr: up{job="perfcore"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "perfcore export on {{ $labels.instance }} does not answer. Its log says why it ended."

      - alert: PerfcoreDaemonDown
        expr: perfcore_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The exporter on {{ $labels.instance }} cannot use perfcored. Its log says why."

      - alert: PerfcoreDaemonRestarting
        expr: increase(perfcore_daemon_restarts_total[15m]) > 2.5
        labels: { severity: warning }
        annotations:
          summary: "perfcored on {{ $labels.instance }} keeps restarting. See its log."

      # An event or a metric with no `pmu` is one that this kind of machine never has.
      - alert: PerfcoreEventNotCounted
        expr: perfcore_event_state{state!="counting", pmu!=""} == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.event }} on {{ $labels.pmu }} is not counted. The exporter's log says why."

      - alert: PerfcoreMetricUnavailable
        expr: perfcore_formula_available{pmu!="", cgroup=""} == 0  # An idle cgroup has no ratios.
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.metric }} on {{ $labels.pmu }} has no value. The exporter's log says why."

      - alert: PerfcoreEventRarelyRunning
        expr: >-
          rate(perfcore_event_running_seconds_total[5m]) / rate(perfcore_event_enabled_seconds_total[5m]) > 0 < 0.1
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.event }} on {{ $labels.pmu }} is estimated from under 10% of the time. Count fewer events."

      - alert: PerfcoreCountInDoubt
        expr: increase(perfcore_event_flagged_readings_total{flag=~"late_poll|gap"}[15m]) > 0
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.event }} on {{ $labels.pmu }} was flagged {{ $labels.flag }}, and may be low."

      # Rotation is meant to use the whole budget. Without it, a client is opening or reading in a loop.
      - alert: PerfcoreWriteBudgetSpent
        expr: >-
          avg_over_time(perfcore_pmu_write_budget_used_ratio[5m]) > 0.75
          and ignoring (driver, mux, emulated) perfcore_pmu_info{mux="off"}
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pmu }} is at its write limit. 'perfcore status' shows its clients."

      - alert: PerfcoreProtectionRemoved
        expr: perfcore_finding{kind="erratum_protection"} == 1
        labels: { severity: critical }
        annotations:
          summary: "A policy on {{ $labels.instance }} has lifted the write limit that protects {{ $labels.subject }}."

      - alert: PerfcoreLimitCanBeBypassed
        expr: perfcore_finding{kind=~"kernel_.*|unshared_budget", level="problem"} == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }} can write past a limit. 'perfcore doctor' says how."

      - alert: PerfcoreReloadRefused
        expr: perfcore_finding{kind="refused_reload"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "perfcored on {{ $labels.instance }} has refused its new configuration. Its log says why."

      - alert: PerfcoreMachineInTheWay
        expr: perfcore_finding{kind=~"paranoia|lockdown|descriptors|missing_device", level="problem"} == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "perfcored on {{ $labels.instance }} is hindered by {{ $labels.kind }}. 'perfcore doctor' has the remedy."
