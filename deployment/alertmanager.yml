route:
  receiver: people
  group_by: [alertname]

receivers:
  # Add email_configs, slack_configs or pagerduty_configs here.
  - name: people
