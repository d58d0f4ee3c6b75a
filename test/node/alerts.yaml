# Cases for `promtool test rules`. Its clock starts at 0, and each value is one minute.
rule_files: [../../manifests/prometheus-rules.yaml]
tests:
  - name: a healthy node
    interval: 1m
    input_series:
      - { series: 'startup_monitor_phase{instance="cp1",target="etcd",phase="Healthy"}', values: 1x30 }
      - { series: 'startup_monitor_phase{instance="cp1",target="etcd",phase="FellBack"}', values: 0x30 }
      - { series: 'startup_monitor_phase{instance="cp1",target="etcd",phase="Failed"}', values: 0x30 }
      - { series: 'startup_monitor_guard_last_alive_timestamp_seconds{instance="cp1"}', values: 0+60x30 }
      - { series: 'startup_monitor_file_finding{instance="cp1",path="/a",reason="FileChanged"}', values: 1x30 }
      - { series: 'startup_monitor_certificate_expiry_timestamp_seconds{instance="cp1",path="/b"}', values: 2678400x30 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 30m, exp_samples: [] }

  - name: a fallback, until the next good edit
    interval: 1m
    input_series:
      - { series: 'startup_monitor_phase{instance="cp1",target="etcd",phase="FallingBack"}', values: 0 1 0 0 0 }
      - { series: 'startup_monitor_phase{instance="cp1",target="etcd",phase="FellBack"}', values: 0 0 1 1 0 }
    alert_rule_test:
      - { alertname: StaticPodFellBack, eval_time: 0m }
      - alertname: StaticPodFellBack
        eval_time: 2m
        exp_alerts:
          - exp_labels: { instance: cp1, target: etcd, severity: warning }
            exp_annotations:
              summary: A change to etcd on cp1 failed, and was undone.
              description: Run `startup-monitor status --diff` on the node for the cause and the change.
      - { alertname: StaticPodFellBack, eval_time: 4m }

  - name: a failed pod
    interval: 1m
    input_series:
      - { series: 'startup_monitor_phase{instance="cp1",target="etcd",phase="Failed"}', values: 0 1 1 }
    promql_expr_test:
      - expr: &firing count by (alertname, instance, severity) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="StaticPodFailed",instance="cp1",severity="critical"}', value: 1 }]

  - name: a guard that has stopped, one whose file has gone, and one that only restarted
    interval: 1m
    input_series:
      - { series: 'startup_monitor_guard_last_alive_timestamp_seconds{instance="stopped"}', values: 0x20 }
      - { series: 'startup_monitor_guard_last_alive_timestamp_seconds{instance="gone"}', values: 0 60 stale }
      - { series: 'startup_monitor_guard_last_alive_timestamp_seconds{instance="back"}', values: 0 stale _ 180+60x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [] }
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - { labels: '{alertname="StaticPodGuardSilent",instance="stopped",severity="warning"}', value: 1 }
          - { labels: '{alertname="StaticPodGuardSilent",instance="gone",severity="warning"}', value: 1 }

  - name: files that would break a restart
    interval: 1m
    input_series:
      - { series: 'startup_monitor_file_finding{instance="cp1",path="/a",reason="FileBreaksRestart"}', values: 1x5 }
      - {
          series: 'startup_monitor_file_finding{instance="cp1",path="/b",reason="CertificateKeyMismatch"}',
          values: 1x5,
        }
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          [{ labels: '{alertname="StaticPodFileBreaksRestart",instance="cp1",severity="critical"}', value: 2 }]

  - name: certificates with 29 and 6 days left, the first used by two pods
    interval: 1m
    input_series:
      - series: startup_monitor_certificate_expiry_timestamp_seconds{instance="cp1",path="/a",target="etcd"}
        values: 2505600x5
      - series: startup_monitor_certificate_expiry_timestamp_seconds{instance="cp1",path="/a",target="kube-apiserver"}
        values: 2505600x5
      - series: startup_monitor_certificate_expiry_timestamp_seconds{instance="cp2",path="/a",target="etcd"}
        values: 518400x5
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - { labels: '{alertname="StaticPodCertificateExpiring",instance="cp1",severity="warning"}', value: 1 }
          - { labels: '{alertname="StaticPodCertificateExpiring",instance="cp2",severity="warning"}', value: 1 }
          - { labels: '{alertname="StaticPodCertificateExpiring",instance="cp2",severity="critical"}', value: 1 }
