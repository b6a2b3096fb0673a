# The public names of release 0.3. This file is never edited.
commands:
  edge: --config= --set= --verbose --version -c= -v
  edge alerts: --config= --set= --verbose -c= -v
  edge alerts list: --config= --json --set= --verbose -c= -v
  edge alerts off: --config= --set= --verbose -c= -v argument-0
  edge alerts on: --config= --set= --verbose -c= -v argument-0
  edge alerts test: --config= --json --set= --verbose -c= -v argument-0
  edge bench: --batch= --build --config= --force --input= --json --model= --seconds= --set= --size= --verbose -c=
    -v
  edge bench nms: --baseline-python= --boxes= --config= --force --json --seconds= --set= --verbose -c= -v
  edge board: --config= --set= --verbose -c= -v
  edge board apply: --config= --set= --verbose -c= -v
  edge board restore: --config= --set= --verbose -c= -v
  edge board show: --config= --json --set= --verbose -c= -v
  edge board start: --config= --set= --verbose -c= -v
  edge board stop: --config= --set= --verbose -c= -v
  edge board watch: --config= --set= --verbose -c= -v
  edge calibrate: --agreement= --config= --every= --force --frames= --method=entropy --method=minmax --model= --output=
    --set= --verbose -c= -v argument-0 argument-0...
  edge config: --config= --set= --verbose -c= -v
  edge config check: --config= --json --portable --set= --verbose -c= -v
  edge config example: --config= --set= --verbose -c= -v
  edge config figures: --config= --json --reset --set= --verbose -c= -v
  edge config schema: --config= --json --set= --verbose -c= -v
  edge config show: --config= --json --set= --verbose -c= -v
  edge counts: --config= --every= --json --routes --set= --since= --until= --verbose -c= -v
  edge detect: --annotate= --config= --model= --set= --verbose -c= -v argument-0 argument-0...
  edge doctor: --config= --json --kernels --set= --verbose -c= -v
  edge engine: --config= --set= --verbose -c= -v
  edge engine build: --config= --force --model= --rebuild --set= --timing-cache= --verbose -c= -v
  edge engine export: --config= --force --model= --set= --verbose -c= -v argument-0
  edge engine import: --config= --force --model= --set= --verbose -c= -v argument-0
  edge engine list: --config= --json --set= --verbose -c= -v
  edge engine prune: --all --config= --model= --set= --verbose -c= -v
  edge eval: --config= --force --json --model= --plot= --precisions= --seconds= --set= --truth= --verbose -c= -v
    argument-0
  edge events: --camera= --config= --follow --label= --set= --since= --type= --until= --verbose -c= -f -v
  edge health: --config= --json --set= --verbose -c= -v
  edge model: --config= --set= --verbose -c= -v
  edge model get: --config= --set= --verbose -c= -v argument-0
  edge model inspect: --config= --json --set= --verbose -c= -v argument-0
  edge model list: --config= --json --set= --verbose -c= -v
  edge model try: --config= --json --labels= --seconds= --set= --sheet= --verbose -c= -v argument-0 argument-1 argument-1...
  edge replay: --annotate= --camera= --config= --counts --every= --frames --json --model= --plugins --routes --set=
    --start-from-name= --start= --verbose -c= -v argument-0 argument-0...
  edge report: --config= --json --set= --trial --verbose -c= -v argument-0
  edge run: --annotate= --config= --model= --set= --source= --verbose -c= -v
  edge status: --config= --json --set= --verbose --watch -c= -v
choices:
  alerts.<name>.direction: in out
  board.clocks: keep max
  cameras.<name>.format: auto mjpeg yuyv
  cameras.<name>.lines.<name>.anchor: center feet
  cameras.<name>.rotate: 0 180 270 90
  cameras.<name>.zones.<name>.anchor: center feet
  classifiers.<name>.precision: fp16 fp32
  classifiers.<name>.preprocess.color: bgr grey rgb
  classifiers.<name>.preprocess.interpolation: cubic linear
  classifiers.<name>.preprocess.resize: crop letterbox stretch top_left
  model.backend: auto cpu tensorrt
  model.contexts: 1 2 auto
  model.family: auto classifier d-fine darknet decoded deim deim-dinov3 deimv2 detr dfine efficient_nms end2end
    nanodet nanodet-m nanodet-plus picodet pp-picodet retinaface rf-detr rfdetr rt-detr rtdetr rtdetrv2 scrfd ssd
    ultraface yolo-fastest yolo11 yolo12 yolo26 yolov10 yolov11 yolov3 yolov5 yolov5-face yolov5-lite yolov5-seg
    yolov5u yolov6 yolov7 yolov7-face yolov7-pose yolov7-tiny yolov8 yolov8-face yolov8-pose yolov8-seg yolov9 yolox
    yunet
  model.io_precision: fp16 fp32
  model.precision: fp16 fp32 int8
  model.preprocess.color: bgr grey rgb
  model.preprocess.interpolation: cubic linear
  model.preprocess.resize: crop letterbox stretch top_left
http:
  metrics: alert_on camera_reopens_total camera_up classifier_crop_seconds classifier_crops_total classifier_info
    classifier_undecided_alerts_total classifier_up clock_hertz clock_max_hertz close_ups_total detections_total
    fan_ratio fan_rpm frames_captured_total frames_detected_total frames_dropped_total frames_skipped_total health_check_status
    health_status info input_volts line_crossings_total load_ratio memory_available_bytes memory_size_bytes objects
    output_lost_events_total output_lost_frames_total output_waiting_events power_watts rail_power_watts saved_figures
    stage_duration_seconds supply_alarms_total temperature_celsius thermal_duty_ratio thermal_governed_celsius thermal_limit_celsius
    throttled uptime_seconds zone_entries_total zone_objects
  routes: GET:/ GET:/cameras/<name>/snapshot.jpg GET:/cameras/<name>/stream GET:/clips/<name> GET:/counts GET:/events
    GET:/events/<name> GET:/healthz GET:/metrics GET:/snapshots/<name> GET:/status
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
  a plug-in's frame: camera detections number pixels time
  attribute: label score
  checks: camera.a classifiers.colour clocks configuration disk engine heat http memory outputs.alert_memory outputs.clips
    outputs.jsonl outputs.mqtt outputs.notify.1 outputs.pictures outputs.plugins.names outputs.snapshots outputs.store
    outputs.webhook power restarts switches throughput time
  counts: 0:start 1:end 2:camera 3:line 4:label 5:in 6:out 7:coverage 8:clock_synced
  counts of routes: 0:start 1:end 2:camera 3:route 4:label 5:count 6:median_kmh 7:p85_kmh 8:coverage 9:clock_synced
  metric edge_alert_on: alert
  metric edge_camera_reopens_total: camera
  metric edge_camera_up: camera
  metric edge_classifier_crop_seconds: classifier
  metric edge_classifier_crops_total: classifier
  metric edge_classifier_info: classifier model_sha256 precision
  metric edge_classifier_undecided_alerts_total: classifier
  metric edge_classifier_up: classifier
  metric edge_clock_hertz: part
  metric edge_clock_max_hertz: part
  metric edge_close_ups_total: camera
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
  metric edge_saved_figures: camera
  metric edge_stage_duration_seconds_bucket: camera le stage
  metric edge_stage_duration_seconds_count: camera stage
  metric edge_stage_duration_seconds_sum: camera stage
  metric edge_temperature_celsius: zone
  metric edge_thermal_limit_celsius: action
  metric edge_zone_entries_total: camera zone
  metric edge_zone_objects: camera zone
  record alert: alert box camera clock_synced count device direction frame id label line route run score seconds
    speed_kmh time track type zone
  record alert_switched: alert clock_synced device id on origin run time type
  record figures_saved: camera client clock_synced device figures id origin removed run time type
  record frame: camera detections frame height run time type width
  record frame.detections[]: box class_id label score track
  record health_changed: clock_synced device faults id message previous run status time type
  record line_crossed: box camera clock_synced device direction frame id label line run score time track type
  record object_appeared: box camera clock_synced device frame id label reason run score time track type
  record object_left: box camera clock_synced device dwell frame id label reason run score time track type
  record plugin: clock_synced data device id plugin run time type
  record route_completed: box camera clock_synced device frame id label route run score seconds speed_kmh time track
    type
  record zone_entered: box camera clock_synced device frame id label occupancy reason run score time track type
    zone
  record zone_left: box camera clock_synced device dwell frame id label occupancy reason run score time track type
    zone
  status: age alerts board boot_id cameras classifiers configuration detect_fps device engine format health http
    monotonic outputs pid run stages switches thermal unsaved_coverage uptime_seconds version
  status.alerts: passer trip visitor
  status.alerts.passer: 'on'
  status.alerts.trip: 'on'
  status.alerts.visitor: 'on'
  status.board: clocks control fan l4t load max_temperature memory model power soc temperatures throttled throttles_at
  status.board.clocks: cores cpu cpu_max gpu gpu_max memory pinned
  status.board.control: faults jtop low_power pinned power_losses running
  status.board.fan: percent rpm
  status.board.load: cpu gpu
  status.board.memory: available swap_free swap_total total
  status.board.power: alarms input_voltage mode rails total trouble
  status.cameras: a
  status.cameras.a: capture_fps close_ups covered detect_fps detected dropped dropped_fps fault frames looks_per_frame
    max_fps reopened skipped source state too_slow
  status.classifiers: colour
  status.classifiers.colour: crop_ms crops labels missing_labels model_sha256 notes precision problem progress runs_on
    silent_alerts source state undecided_alerts
  status.configuration: figures_problem needs_restart problem saved_figures
  status.configuration.saved_figures: a
  status.engine: best_ms busy_seconds contexts fitting impossible_output input_size model model_sha256 notes problem
    progress runs_on sees_phantoms
  status.health: checks status
  status.health.checks[]: ignored message name remedy status
  status.http: problem remedy url
  status.outputs: alert_memory clips jsonl mqtt notify.1 pictures plugins.names snapshots store webhook
  status.outputs.alert_memory: busy_seconds last_error lost problem remedy waiting
  status.outputs.clips: busy_seconds last_error lost problem remedy waiting
  status.outputs.jsonl: busy_seconds frames_lost frames_waiting last_error lost problem remedy waiting
  status.outputs.mqtt: busy_seconds last_error lost problem remedy waiting
  status.outputs.notify.1: busy_seconds last_error lost problem remedy waiting
  status.outputs.pictures: busy_seconds last_error lost problem remedy waiting
  status.outputs.plugins.names: busy_seconds last_error lost problem remedy restarts too_old traceback waiting
  status.outputs.snapshots: busy_seconds last_error lost problem remedy waiting
  status.outputs.store: busy_seconds last_error lost path problem remedy waiting
  status.outputs.webhook: busy_seconds last_error lost problem remedy waiting
  status.stages: age inference output prepare wait
  status.stages.age: p50 p99
  status.stages.inference: p50 p99
  status.stages.output: p50 p99
  status.stages.prepare: p50 p99
  status.stages.wait: p50 p99
  status.switches: problem remedy
  status.thermal: duty slowed_seconds
  topic edge/unit/cameras/a/lines/door: in out
  topic edge/unit/cameras/a/lines/gate: in out
  topic edge/unit/cameras/a/objects: count labels
  topic edge/unit/cameras/a/zones/yard: count labels
  topic edge/unit/heartbeat: board cameras classifiers config_sha256 detect_fps device duty faults health max_temperature
    model_sha256 run temperatures throttled uptime_seconds version
  topic edge/unit/heartbeat.cameras: a
  topic edge/unit/heartbeat.cameras.a: capture_fps detect_fps dropped_fps state
  topic edge/unit/heartbeat.classifiers: colour
  topic edge/unit/heartbeat.classifiers.colour: model_sha256 state
  topics: edge/unit/alerts/passer edge/unit/alerts/passer/event edge/unit/alerts/passer/picture edge/unit/alerts/trip
    edge/unit/alerts/trip/event edge/unit/alerts/trip/picture edge/unit/alerts/visitor edge/unit/alerts/visitor/event
    edge/unit/alerts/visitor/picture edge/unit/availability edge/unit/cameras/a/availability edge/unit/cameras/a/lines/door
    edge/unit/cameras/a/lines/gate edge/unit/cameras/a/objects edge/unit/cameras/a/snapshot edge/unit/cameras/a/zones/yard
    edge/unit/events edge/unit/heartbeat homeassistant/binary_sensor/edge_unit/Problem/config homeassistant/binary_sensor/edge_unit/a_Occupancy/config
    homeassistant/binary_sensor/edge_unit/a_Zone_yard_Occupancy/config homeassistant/event/edge_unit/Alert_passer_Event/config
    homeassistant/event/edge_unit/Alert_trip_Event/config homeassistant/event/edge_unit/Alert_visitor_Event/config
    homeassistant/image/edge_unit/Alert_passer_Picture/config homeassistant/image/edge_unit/Alert_trip_Picture/config
    homeassistant/image/edge_unit/Alert_visitor_Picture/config homeassistant/image/edge_unit/a_Snapshot/config homeassistant/sensor/edge_unit/Fps/config
    homeassistant/sensor/edge_unit/Temperature/config homeassistant/sensor/edge_unit/a_Count/config homeassistant/sensor/edge_unit/a_Line_door_In/config
    homeassistant/sensor/edge_unit/a_Line_door_Out/config homeassistant/sensor/edge_unit/a_Line_gate_In/config homeassistant/sensor/edge_unit/a_Line_gate_Out/config
    homeassistant/sensor/edge_unit/a_Zone_yard_Count/config homeassistant/switch/edge_unit/Alert_passer_Switch/config
    homeassistant/switch/edge_unit/Alert_trip_Switch/config homeassistant/switch/edge_unit/Alert_visitor_Switch/config
  unique ids: edge.unit.Alert_passer_Event edge.unit.Alert_passer_Picture edge.unit.Alert_passer_Switch edge.unit.Alert_trip_Event
    edge.unit.Alert_trip_Picture edge.unit.Alert_trip_Switch edge.unit.Alert_visitor_Event edge.unit.Alert_visitor_Picture
    edge.unit.Alert_visitor_Switch edge.unit.Fps edge.unit.Problem edge.unit.Temperature edge.unit.a_Count edge.unit.a_Line_door_In
    edge.unit.a_Line_door_Out edge.unit.a_Line_gate_In edge.unit.a_Line_gate_Out edge.unit.a_Occupancy edge.unit.a_Snapshot
    edge.unit.a_Zone_yard_Count edge.unit.a_Zone_yard_Occupancy
