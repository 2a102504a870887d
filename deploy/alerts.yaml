# Prometheus rules, for daemons scraped under the job name "crowdd".
groups:
  - name: crowdd
    rules:
      - alert: CrowddDown
        expr: absent(up{job="crowdd"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No daemon is running. Events wait in Redis, and workers get no queries.
      - alert: CrowddWaitingForRedis
        expr: crowdd_healthy == 0 or rate(crowdd_redis_errors_total[2m]) > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis or write to it. Its log says why."
      - alert: CrowddProjectHalted
        expr: crowdd_project_halted == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.project }} is halted. `crowdd status` shows the cause."
      - alert: CrowddInputLost
        expr: delta(crowdd_project_lost_entries[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Someone trimmed unread input of {{ $labels.project }}. Send those events again."
      - alert: CrowddProjectLagging
        expr: min_over_time(crowdd_project_lag[5m]) > 1000
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.project }} is {{ $value }} entries behind."
      - alert: CrowddOutputsUnread
        expr: crowdd_project_unread > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The platform is not acknowledging the outputs of {{ $labels.project }}."
      - alert: CrowddRejectingEvents
        expr: delta(crowdd_project_rejected[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.project }} refused events. See `crowdd rejected list`."
      - alert: CrowddRestarting
        expr: increase(crowdd_restarts_total[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting its serving processes."
