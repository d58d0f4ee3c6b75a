# Alert rules for the metrics that guard writes with --metrics-file. Name this file under `rule_files`, or put
# `groups` in the `spec` of a PrometheusRule. Prometheus cannot alert while it is down with the API: use --notify-url too.
groups:
  - name: startup-monitor
    rules:
      - alert: StaticPodFellBack
        expr: max without (phase) (startup_monitor_phase{phase=~"FallingBack|FellBack"}) == 1
        labels: { severity: warning }
        annotations:
          summary: "A change to {{ $labels.target }} on {{ $labels.instance }} failed, and was undone."
          description: Run `startup-monitor status --diff` on the node for the cause and the change.

      - alert: StaticPodFailed
        expr: max without (phase) (startup_monitor_phase{phase="Failed"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.target }} on {{ $labels.instance }} has failed, and needs a person."
          description: Run `startup-monitor status` on the node for the cause and what to do next.

      # Guard rewrites its file every minute. The second part catches a file, or an exporter, that has gone.
      - alert: StaticPodGuardSilent
        expr: |
          time() - startup_monitor_guard_last_alive_timestamp_seconds > 300
          or (
            max_over_time(startup_monitor_guard_last_alive_timestamp_seconds[6h])
            unless on (instance) startup_monitor_guard_last_alive_timestamp_seconds
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Guard on {{ $labels.instance }} has gone silent, so a bad edit may not be undone."
          description: Run `startup-monitor doctor` on the node.

      - alert: StaticPodFileBreaksRestart
        expr: startup_monitor_file_finding{reason=~"FileBreaksRestart|CertificateKeyMismatch"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.path }} on {{ $labels.instance }} would break the next restart of {{ $labels.target }}."
          description: Run `startup-monitor status` on the node for the cause, and correct the file.

      - alert: StaticPodCertificateExpiring
        expr: min by (instance, path) (startup_monitor_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The certificate in {{ $labels.path }} on {{ $labels.instance }} has less than 30 days left."
          description: &renew Run `startup-monitor doctor` on the node for the date and how to renew it.

      - alert: StaticPodCertificateExpiring
        expr: min by (instance, path) (startup_monitor_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        labels: { severity: critical }
        annotations:
          summary: "The certificate in {{ $labels.path }} on {{ $labels.instance }} has less than 7 days left."
          description: *renew
