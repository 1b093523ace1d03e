# The Alertmanager of docker-compose.yml. Put your own receivers in the place of the pager.
route:
  receiver: pager
  # Anomalies with one cause have one group, and so make one notification.
  group_by: [alertname, group]
  group_wait: 10s
  group_interval: 10s

receivers:
  - name: pager
    webhook_configs:
      - url: http://pager:8080
        send_resolved: true
