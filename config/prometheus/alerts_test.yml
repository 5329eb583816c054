# promtool test rules alerts_test.yml

rule_files:
  - alerts.yml

tests:
  - name: the exporter is down
    interval: 1m
    input_series:
      - series: 'up{job="perfcore", instance="a"}'
        values: 1 0x10
      - series: 'up{job="other", instance="b"}'
        values: 0x11
    alert_rule_test:
      - { alertname: PerfcoreExporterDown, eval_time: 4m, exp_alerts: [] }
      - alertname: PerfcoreExporterDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, job: perfcore, instance: a }
            exp_annotations:
              summary: "perfcore export on a does not answer. Its log says why it ended."

  - name: the daemon is down
    interval: 1m
    input_series:
      - series: 'perfcore_up{instance="a"}'
        values: 1 0x10
      - series: 'perfcore_up{instance="b"}'
        values: 1x11
    alert_rule_test:
      - { alertname: PerfcoreDaemonDown, eval_time: 4m, exp_alerts: [] }
      - alertname: PerfcoreDaemonDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: "The exporter on a cannot use perfcored. Its log says why."

  - name: three restarts, but not two
    interval: 1m
    input_series:
      - series: 'perfcore_daemon_restarts_total{instance="a"}'
        values: 0x15 1 2 2 3 3
    alert_rule_test:
      - { alertname: PerfcoreDaemonRestarting, eval_time: 18m, exp_alerts: [] }
      - alertname: PerfcoreDaemonRestarting
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: "perfcored on a keeps restarting. See its log."

  - name: an event waits
    interval: 1m
    input_series:
      - series: 'perfcore_event_state{event="read_hit", pmu="l3c", state="waiting"}'
        values: 0 1x15
      - series: 'perfcore_event_state{event="read_hit", pmu="l3c", state="counting"}'
        values: 1 0x15
      - series: 'perfcore_event_state{event="cycles", state="unavailable"}'
        values: 1x16
    alert_rule_test:
      - { alertname: PerfcoreEventNotCounted, eval_time: 9m, exp_alerts: [] }
      - alertname: PerfcoreEventNotCounted
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, event: read_hit, pmu: l3c, state: waiting }
            exp_annotations:
              summary: "read_hit on l3c is not counted. The exporter's log says why."

  - name: a metric has no value
    interval: 1m
    input_series:
      - series: 'perfcore_formula_available{metric="l3_hit_rate", pmu="l3c"}'
        values: 1 0x20
      - series: 'perfcore_formula_available{metric="ipc"}'
        values: 0x21
    alert_rule_test:
      - { alertname: PerfcoreMetricUnavailable, eval_time: 14m, exp_alerts: [] }
      - alertname: PerfcoreMetricUnavailable
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: info, metric: l3_hit_rate, pmu: l3c }
            exp_annotations:
              summary: "l3_hit_rate on l3c has no value. The exporter's log says why."

  - name: an event runs for 5% of the time, and another for half
    interval: 1m
    input_series:
      - series: 'perfcore_event_enabled_seconds_total{event="read_hit", pmu="l3c"}'
        values: 0+60x30
      - series: 'perfcore_event_running_seconds_total{event="read_hit", pmu="l3c"}'
        values: 0+3x30
      - series: 'perfcore_event_enabled_seconds_total{event="inv_hit", pmu="l3c"}'
        values: 0+60x30
      - series: 'perfcore_event_running_seconds_total{event="inv_hit", pmu="l3c"}'
        values: 0+30x30
    alert_rule_test:
      - { alertname: PerfcoreEventRarelyRunning, eval_time: 14m, exp_alerts: [] }
      - alertname: PerfcoreEventRarelyRunning
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: info, event: read_hit, pmu: l3c }
            exp_annotations:
              summary: "read_hit on l3c is estimated from under 10% of the time. Count fewer events."

  - name: a late poll, but not stale readings
    interval: 1m
    input_series:
      - series: 'perfcore_event_flagged_readings_total{event="read_hit", pmu="l3c", flag="late_poll"}'
        values: 0x5 1x5
      - series: 'perfcore_event_flagged_readings_total{event="read_hit", pmu="l3c", flag="stale"}'
        values: 0+1x11
    alert_rule_test:
      - { alertname: PerfcoreCountInDoubt, eval_time: 5m, exp_alerts: [] }
      - alertname: PerfcoreCountInDoubt
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: info, event: read_hit, pmu: l3c, flag: late_poll }
            exp_annotations:
              summary: "read_hit on l3c was flagged late_poll, and may be low."

  - name: the budget is spent, and not by rotation
    interval: 1m
    input_series:
      - series: 'perfcore_pmu_write_budget_used_ratio{pmu="l3c"}'
        values: 1x20
      - series: 'perfcore_pmu_info{pmu="l3c", driver="thunderx2", mux="off", emulated="false"}'
        values: 1x20
      - series: 'perfcore_pmu_write_budget_used_ratio{pmu="dmc"}'
        values: 1x20
      - series: 'perfcore_pmu_info{pmu="dmc", driver="thunderx2", mux="spread", emulated="false"}'
        values: 1x20
    alert_rule_test:
      - { alertname: PerfcoreWriteBudgetSpent, eval_time: 9m, exp_alerts: [] }
      - alertname: PerfcoreWriteBudgetSpent
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, pmu: l3c }
            exp_annotations:
              summary: "l3c is at its write limit. 'perfcore status' shows its clients."

  - name: the daemon's findings, but not its notes
    interval: 1m
    input_series:
      - series: 'perfcore_finding{instance="a", kind="erratum_protection", level="problem", subject="uncore_dmc_0"}'
        values: 1x20
      - series: 'perfcore_finding{instance="a", kind="kernel_driver", level="problem", subject="thunderx2_pmu"}'
        values: 1x20
      - series: 'perfcore_finding{instance="a", kind="kernel_driver", level="note", subject="software"}'
        values: 1x20
      - series: 'perfcore_finding{instance="a", kind="refused_reload", level="problem"}'
        values: 1x20
      - series: 'perfcore_finding{instance="a", kind="descriptors", level="problem"}'
        values: 1x20
      - series: 'perfcore_finding{instance="a", kind="lockdown", level="note"}'
        values: 1x20
    alert_rule_test:
      - alertname: PerfcoreProtectionRemoved
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, kind: erratum_protection, level: problem, subject: uncore_dmc_0 }
            exp_annotations:
              summary: "A policy on a has lifted the write limit that protects uncore_dmc_0."
      - alertname: PerfcoreLimitCanBeBypassed
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, kind: kernel_driver, level: problem, subject: thunderx2_pmu }
            exp_annotations:
              summary: "thunderx2_pmu on a can write past a limit. 'perfcore doctor' says how."
      - alertname: PerfcoreReloadRefused
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, kind: refused_reload, level: problem }
            exp_annotations:
              summary: "perfcored on a has refused its new configuration. Its log says why."
      - alertname: PerfcoreMachineInTheWay
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, kind: descriptors, level: problem }
            exp_annotations:
              summary: "perfcored on a is hindered by descriptors. 'perfcore doctor' has the remedy."
