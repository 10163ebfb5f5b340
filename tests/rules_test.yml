rule_files: [../deploy/rules.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="streamwatch", instance="a"}', values: 0+0x40}
    alert_rule_test:
      - {alertname: StreamwatchDown, eval_time: 0m, exp_alerts: []}
      - alertname: StreamwatchDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: streamwatch, instance: a}
            exp_annotations: {summary: "a does not answer. Look at its journal."}
  - interval: 1m
    input_series:
      - {series: 'streamwatch_ready{instance="a"}', values: 0+0x40}
    alert_rule_test:
      - {alertname: StreamwatchNotReady, eval_time: 0m, exp_alerts: []}
      - alertname: StreamwatchNotReady
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "Alerts cannot get through on a. Its /readyz says why."}
  - interval: 1m
    input_series:
      - {series: 'streamwatch_camera_up{camera="a"}', values: 0+0x40}
    alert_rule_test:
      - {alertname: StreamwatchCameraDown, eval_time: 0m, exp_alerts: []}
      - alertname: StreamwatchCameraDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, camera: a}
            exp_annotations: {summary: "Camera a delivers no frames. Run streamwatch doctor."}
  - interval: 1m
    input_series:
      - {series: 'streamwatch_camera_restarts_total{camera="a"}', values: 0+1x40}
    alert_rule_test:
      - {alertname: StreamwatchCameraCrashing, eval_time: 0m, exp_alerts: []}
      - alertname: StreamwatchCameraCrashing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, camera: a}
            exp_annotations: {summary: "The process of camera a keeps crashing or hanging."}
  - interval: 1m
    input_series:
      - {series: 'streamwatch_frames_dropped_total{camera="a"}', values: 0+300x40}
    alert_rule_test:
      - {alertname: StreamwatchFramesDropped, eval_time: 0m, exp_alerts: []}
      - alertname: StreamwatchFramesDropped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, camera: a}
            exp_annotations: {summary: "Camera a loses frames to a slow node or a bad network."}
  - interval: 1m
    input_series:
      - {series: 'streamwatch_eye_distance_pixels_bucket{camera="a", le="5.5"}', values: 0+10x40}
      - {series: 'streamwatch_eye_distance_pixels_count{camera="a"}', values: 0+10x40}
    alert_rule_test:
      - {alertname: StreamwatchFacesTooSmall, eval_time: 0m, exp_alerts: []}
      - alertname: StreamwatchFacesTooSmall
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: info, camera: a}
            exp_annotations: {summary: "Most faces on camera a are too small to match well. Zoom in or move it."}
  - interval: 1m
    input_series:
      - {series: 'streamwatch_tracklets_dropped_total{instance="a", reason="backlog"}', values: 0+1x40}
    alert_rule_test:
      - {alertname: StreamwatchTrackletsLost, eval_time: 0m, exp_alerts: []}
      - alertname: StreamwatchTrackletsLost
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, reason: backlog}
            exp_annotations: {summary: "The backlog of a is full, and faces are going unmatched."}
  - interval: 1m
    input_series:
      - {series: 'streamwatch_messages_dropped_total{reason="version"}', values: 0+1x40}
    alert_rule_test:
      - {alertname: StreamwatchMessagesRefused, eval_time: 0m, exp_alerts: []}
      - alertname: StreamwatchMessagesRefused
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, reason: version}
            exp_annotations: {summary: "The matcher drops messages as version."}
  - interval: 1m
    input_series:
      - {series: 'streamwatch_outbox_messages{sink="a"}', values: 3+0x40}
    alert_rule_test:
      - {alertname: StreamwatchSinkStuck, eval_time: 0m, exp_alerts: []}
      - alertname: StreamwatchSinkStuck
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, sink: a}
            exp_annotations: {summary: "Alerts are waiting for sink a."}
  - interval: 1m
    input_series:
      - {series: 'streamwatch_watchlist_people{instance="a"}', values: 0+0x40}
    alert_rule_test:
      - {alertname: StreamwatchWatchlistEmpty, eval_time: 0m, exp_alerts: []}
      - alertname: StreamwatchWatchlistEmpty
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Nobody is being looked for on a."}
  - interval: 1m
    input_series:
      - {series: 'streamwatch_reload_successful{instance="a"}', values: 0+0x40}
    alert_rule_test:
      - {alertname: StreamwatchReloadRefused, eval_time: 0m, exp_alerts: []}
      - alertname: StreamwatchReloadRefused
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a refused its settings file, and would not start with it."}
  - interval: 1m
    input_series:
      - {series: 'streamwatch_ptz_up{camera="a"}', values: 0+0x40}
    alert_rule_test:
      - {alertname: StreamwatchSlaveUnsteerable, eval_time: 0m, exp_alerts: []}
      - alertname: StreamwatchSlaveUnsteerable
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, camera: a}
            exp_annotations: {summary: "PTZ camera a does not take commands, so its master matches alone."}
  - interval: 1m
    input_series:
      - {series: 'streamwatch_outbox_refused_messages{sink="a"}', values: 0 1+0x40}
    alert_rule_test:
      - {alertname: StreamwatchSinkRefuses, eval_time: 0m, exp_alerts: []}
      - alertname: StreamwatchSinkRefuses
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, sink: a}
            exp_annotations: {summary: "Sink a refused alerts. See streamwatch alerts refused."}
  - interval: 1m
    input_series:
      - {series: 'streamwatch_rule_faults{instance="a"}', values: 0 1+0x40}
    alert_rule_test:
      - {alertname: StreamwatchRulesMatchNothing, eval_time: 0m, exp_alerts: []}
      - alertname: StreamwatchRulesMatchNothing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Some alerts on a can reach no sink. Run streamwatch doctor."}
  - interval: 1m
    input_series:
      - {series: 'streamwatch_scrub_pending{instance="a"}', values: 0 1+0x40}
    alert_rule_test:
      - {alertname: StreamwatchErasurePending, eval_time: 0m, exp_alerts: []}
      - alertname: StreamwatchErasurePending
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "An erased person is still on the disk of a. Run streamwatch doctor."}
