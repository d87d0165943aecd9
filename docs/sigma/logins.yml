title: Failed login
name: failed_login
logsource: {product: windows, service: security}
detection:
  selection: {EventID: 4625}
  machines: {TargetUserName|endswith: $}
  condition: selection and not machines
---
title: Password guessing
id: 3c1f0b52-6a7e-4d19-9b0c-5e2d8a41f7a3
level: medium
tags: [attack.t1110]
correlation:
  type: event_count
  rules: [failed_login]
  group-by: [TargetUserName]
  timespan: 5m
  condition: {gte: 3}
---
title: Encoded PowerShell
id: 8d7e2a90-1b34-4c6f-a5d8-02f9c3b7e641
level: high
logsource: {category: process_creation, product: windows}
detection:
  selection:
    Image|endswith: ['\powershell.exe', '\pwsh.exe']
    CommandLine|contains: ' -enc'
  condition: selection
