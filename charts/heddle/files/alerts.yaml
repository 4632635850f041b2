groups:
  - name: heddle
    rules:
      - alert: HeddleHasNoLeader
        expr: absent(heddle_ready == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No Heddle is ready, so none of its pods is scheduled."
      - alert: HeddleIsSlow
        expr: heddle_lag_seconds > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A request waits over a second for the scheduler."
      - alert: HeddleConfigIsRefused
        expr: sum(heddle_alerts) > (sum(heddle_idle_bounds) or vector(0))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A change to the files, or a rollback, is refused. `heddle policy status` says why."
      - alert: HeddleBoundHasNoEffect
        expr: heddle_idle_bounds > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The queue {{ $labels.queue }} has a limit or a guarantee on {{ $labels.resource }}, which no node has."
      - alert: HeddlePolicyFaults
        expr: rate(heddle_policy_faults_total[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The policy {{ $labels.policy }} keeps failing. `heddle policy calls` shows how."
      - alert: HeddleEvictionsAreBlocked
        expr: rate(heddle_events_total{event="eviction-refused"}[5m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Budgets or webhooks keep refusing evictions. See the Events EvictionBlocked and ForceRefused."
      - alert: HeddleNodesAreUntrusted
        expr: sum(heddle_nodes{trust="untrusted"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The trust policy rejects {{ $value }} nodes."
