groups:
  - name: streamwatch
    rules:
      - alert: StreamwatchDown
        expr: up{job="streamwatch"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Look at its journal."

      - alert: StreamwatchNotReady
        expr: streamwatch_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Alerts cannot get through on {{ $labels.instance }}. Its /readyz says why."

      - alert: StreamwatchCameraDown
        expr: streamwatch_camera_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} delivers no frames. Run streamwatch doctor."

      - alert: StreamwatchCameraCrashing
        expr: increase(streamwatch_camera_restarts_total[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "The process of camera {{ $labels.camera }} keeps crashing or hanging."

      - alert: StreamwatchSlaveUnsteerable
        expr: streamwatch_ptz_up == 0 or increase(streamwatch_ptz_failures_total[10m]) > 10
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "PTZ camera {{ $labels.camera }} does not take commands, so its master matches alone."
      - alert: StreamwatchFramesDropped
        expr: rate(streamwatch_frames_dropped_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} loses frames to a slow node or a bad network."

      - alert: StreamwatchFacesTooSmall
        expr: sum without (le) (increase(streamwatch_eye_distance_pixels_bucket{le="5.5"}[1d])) > 0.8 * (increase(streamwatch_eye_distance_pixels_count[1d]) > 20)
        labels: {severity: info}
        annotations:
          summary: "Most faces on camera {{ $labels.camera }} are too small to match well. Zoom in or move it."

      - alert: StreamwatchTrackletsLost
        expr: increase(streamwatch_tracklets_dropped_total{reason="backlog"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The backlog of {{ $labels.instance }} is full, and faces are going unmatched."

      - alert: StreamwatchMessagesRefused
        expr: increase(streamwatch_messages_dropped_total{reason!="duplicate"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The matcher drops messages as {{ $labels.reason }}."

      - alert: StreamwatchSinkStuck
        expr: min_over_time(streamwatch_outbox_messages[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Alerts are waiting for sink {{ $labels.sink }}."

      - alert: StreamwatchSinkRefuses
        expr: streamwatch_outbox_refused_messages > 0
        labels: {severity: critical}
        annotations:
          summary: "Sink {{ $labels.sink }} refused alerts. See streamwatch alerts refused."

      - alert: StreamwatchRulesMatchNothing
        expr: streamwatch_rule_faults > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Some alerts on {{ $labels.instance }} can reach no sink. Run streamwatch doctor."

      - alert: StreamwatchErasurePending
        expr: streamwatch_scrub_pending > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "An erased person is still on the disk of {{ $labels.instance }}. Run streamwatch doctor."

      - alert: StreamwatchWatchlistEmpty
        expr: streamwatch_watchlist_people == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Nobody is being looked for on {{ $labels.instance }}."

      - alert: StreamwatchReloadRefused
        expr: streamwatch_reload_successful == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its settings file, and would not start with it."
