# The public names of release 0.1. This file is never edited.
commands:
  edge: --config= --set= --verbose --version -c= -v
  edge bench: --batch= --config= --force --input= --json --model= --seconds= --set= --size= --verbose -c= -v
  edge bench nms: --baseline-python= --boxes= --config= --force --json --seconds= --set= --verbose -c= -v
  edge board: --config= --set= --verbose -c= -v
  edge board apply: --config= --set= --verbose -c= -v
  edge board restore: --config= --set= --verbose -c= -v
  edge board show: --config= --json --set= --verbose -c= -v
  edge board start: --config= --set= --verbose -c= -v
  edge board stop: --config= --set= --verbose -c= -v
  edge board watch: --config= --set= --verbose -c= -v
  edge calibrate: --config= --every= --force --frames= --method=entropy --method=minmax --model= --output= --set=
    --verbose -c= -v argument-0...
  edge config: --config= --set= --verbose -c= -v
  edge config check: --config= --json --portable --set= --verbose -c= -v
  edge config example: --config= --set= --verbose -c= -v
  edge config schema: --config= --json --set= --verbose -c= -v
  edge config show: --config= --json --set= --verbose -c= -v
  edge counts: --config= --every= --json --set= --since= --until= --verbose -c= -v
  edge detect: --annotate= --config= --model= --set= --verbose -c= -v argument-0...
  edge doctor: --config= --json --kernels --set= --verbose -c= -v
  edge engine: --config= --set= --verbose -c= -v
  edge engine build: --config= --force --model= --rebuild --set= --timing-cache= --verbose -c= -v
  edge engine export: --config= --force --model= --set= --verbose -c= -v argument-0
  edge engine import: --config= --force --model= --set= --verbose -c= -v argument-0
  edge engine list: --config= --json --set= --verbose -c= -v
  edge engine prune: --all --config= --model= --set= --verbose -c= -v
  edge eval: --config= --force --json --model= --plot= --precisions= --seconds= --set= --truth= --verbose -c= -v
    argument-0
  edge health: --config= --json --set= --verbose -c= -v
  edge model: --config= --set= --verbose -c= -v
  edge model get: --config= --set= --verbose -c= -v argument-0
  edge model inspect: --config= --json --set= --verbose -c= -v argument-0
  edge model list: --config= --json --set= --verbose -c= -v
  edge replay: --annotate= --camera= --config= --frames --model= --set= --verbose -c= -v argument-0
  edge report: --config= --json --set= --trial --verbose -c= -v argument-0
  edge run: --annotate= --config= --model= --set= --source= --verbose -c= -v
  edge status: --config= --json --set= --verbose --watch -c= -v
choices:
  board.clocks: keep max
  cameras.<name>.format: auto mjpeg yuyv
  cameras.<name>.lines.<name>.anchor: center feet
  cameras.<name>.rotate: 0 180 270 90
  cameras.<name>.zones.<name>.anchor: center feet
  model.backend: auto cpu tensorrt
  model.family: auto classifier detr efficient_nms end2end ssd yolov5 yolov8 yolox yunet
  model.io_precision: fp16 fp32
  model.precision: fp16 fp32 int8
  model.preprocess.color: bgr rgb
  model.preprocess.interpolation: cubic linear
  model.preprocess.resize: crop letterbox stretch top_left
http:
  metrics: camera_reopens_total camera_up clock_hertz clock_max_hertz detections_total fan_ratio fan_rpm frames_captured_total
    frames_detected_total frames_dropped_total frames_skipped_total health_check_status health_status info input_volts
    line_crossings_total load_ratio memory_available_bytes memory_size_bytes objects output_lost_events_total output_lost_frames_total
    output_waiting_events power_watts rail_power_watts stage_duration_seconds supply_alarms_total temperature_celsius
    thermal_duty_ratio thermal_governed_celsius thermal_limit_celsius throttled uptime_seconds zone_entries_total
    zone_objects
  routes: GET:/ GET:/cameras/<name>/snapshot.jpg GET:/cameras/<name>/stream GET:/healthz GET:/metrics GET:/status
python:
  Detections: boxes class_ids extra invalid located scores truncated
  Detector: backend capacity close collect labels submit
  Detector(): 0:model='yolox-nano' keywords:options
  Detector.__call__(): 0:frame 1:format='bgr'
  Detector.submit(): 0:frame 1:format='bgr'
  edge: Detections Detector EdgeError UserError __version__
  edge.nms: nms nms_rows
  nms(): 0:boxes 1:scores 2:iou=0.45 3:classes=None 4:min_score=None 5:top_k=None 6:limit=None 7:device='cpu' keyword:class_aware=True
    keyword:class_limit=None keyword:ignore_class=None
  nms_rows(): 0:table 1:iou=0.45 2:box_at=0 3:score_at=4 4:class_at=5 5:min_score=None 6:top_k=None 7:limit=None
    8:device='cpu' keyword:class_aware=True keyword:class_limit=None keyword:ignore_class=None
daemon:
  checks: camera.a clocks configuration disk engine heat http memory outputs.jsonl outputs.mqtt outputs.snapshots
    outputs.store power restarts throughput time
  counts: 0:start 1:end 2:camera 3:line 4:label 5:in 6:out 7:coverage 8:clock_synced
  metric edge_camera_reopens_total: camera
  metric edge_camera_up: camera
  metric edge_clock_hertz: part
  metric edge_clock_max_hertz: part
  metric edge_detections_total: camera label
  metric edge_frames_captured_total: camera
  metric edge_frames_detected_total: camera
  metric edge_frames_dropped_total: camera
  metric edge_frames_skipped_total: camera
  metric edge_health_check_status: camera check ignored
  metric edge_info: board device l4t model_sha256 power_mode runs_on version
  metric edge_line_crossings_total: camera direction line
  metric edge_load_ratio: part
  metric edge_objects: camera
  metric edge_output_lost_events_total: output
  metric edge_output_lost_frames_total: output
  metric edge_output_waiting_events: output
  metric edge_rail_power_watts: rail
  metric edge_stage_duration_seconds_bucket: camera le stage
  metric edge_stage_duration_seconds_count: camera stage
  metric edge_stage_duration_seconds_sum: camera stage
  metric edge_temperature_celsius: zone
  metric edge_thermal_limit_celsius: action
  metric edge_zone_entries_total: camera zone
  metric edge_zone_objects: camera zone
  record frame: camera detections frame height run time type width
  record frame.detections[]: box class_id label score track
  record health_changed: clock_synced device faults id message previous run status time type
  record line_crossed: camera clock_synced device direction frame id label line run time track type
  record object_appeared: camera clock_synced device frame id label reason run time track type
  record object_left: camera clock_synced device dwell frame id label reason run time track type
  record zone_entered: camera clock_synced device frame id label occupancy reason run time track type zone
  record zone_left: camera clock_synced device dwell frame id label occupancy reason run time track type zone
  status: age board boot_id cameras configuration detect_fps device engine format health http monotonic outputs
    pid run stages thermal unsaved_coverage uptime_seconds version
  status.board: clocks control fan l4t load max_temperature memory model power soc temperatures throttled throttles_at
  status.board.clocks: cores cpu cpu_max gpu gpu_max memory pinned
  status.board.control: faults jtop low_power pinned power_losses running
  status.board.fan: percent rpm
  status.board.load: cpu gpu
  status.board.memory: available swap_free swap_total total
  status.board.power: alarms input_voltage mode rails total trouble
  status.cameras: a
  status.cameras.a: capture_fps covered detect_fps detected dropped dropped_fps fault frames reopened skipped source
    state
  status.configuration: needs_restart problem
  status.engine: best_ms busy_seconds impossible_output model model_sha256 notes problem progress runs_on
  status.health: checks status
  status.health.checks[]: ignored message name remedy status
  status.http: problem remedy url
  status.outputs: jsonl mqtt snapshots store
  status.outputs.jsonl: busy_seconds frames_lost frames_waiting last_error lost problem remedy waiting
  status.outputs.mqtt: busy_seconds last_error lost problem remedy waiting
  status.outputs.snapshots: busy_seconds last_error lost problem remedy waiting
  status.outputs.store: busy_seconds last_error lost path problem remedy waiting
  status.stages: age inference output prepare wait
  status.stages.age: p50 p99
  status.stages.inference: p50 p99
  status.stages.output: p50 p99
  status.stages.prepare: p50 p99
  status.stages.wait: p50 p99
  status.thermal: duty slowed_seconds
  topic edge/unit/cameras/a/lines/door: in out
  topic edge/unit/cameras/a/objects: count labels
  topic edge/unit/cameras/a/zones/yard: count labels
  topic edge/unit/heartbeat: board cameras config_sha256 detect_fps device duty faults health max_temperature model_sha256
    run temperatures throttled uptime_seconds version
  topic edge/unit/heartbeat.cameras: a
  topic edge/unit/heartbeat.cameras.a: capture_fps detect_fps dropped_fps state
  topics: edge/unit/availability edge/unit/cameras/a/availability edge/unit/cameras/a/lines/door edge/unit/cameras/a/objects
    edge/unit/cameras/a/snapshot edge/unit/cameras/a/zones/yard edge/unit/events edge/unit/heartbeat homeassistant/binary_sensor/edge_unit/Problem/config
    homeassistant/binary_sensor/edge_unit/a_Occupancy/config homeassistant/binary_sensor/edge_unit/a_Zone_yard_Occupancy/config
    homeassistant/image/edge_unit/a_Snapshot/config homeassistant/sensor/edge_unit/Fps/config homeassistant/sensor/edge_unit/Temperature/config
    homeassistant/sensor/edge_unit/a_Count/config homeassistant/sensor/edge_unit/a_Line_door_In/config homeassistant/sensor/edge_unit/a_Line_door_Out/config
    homeassistant/sensor/edge_unit/a_Zone_yard_Count/config
  unique ids: edge.unit.Fps edge.unit.Problem edge.unit.Temperature edge.unit.a_Count edge.unit.a_Line_door_In edge.unit.a_Line_door_Out
    edge.unit.a_Occupancy edge.unit.a_Snapshot edge.unit.a_Zone_yard_Count edge.unit.a_Zone_yard_Occupancy
