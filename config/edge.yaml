# The configuration of edge. Only a camera's source is required. The other values that are set here are the defaults.
# Check this file with `edge config check -c edge.yaml`. docs/options.md lists every option.

cameras:
  front:                      # a name of your choice: a-z, 0-9, _ and -
    source: csi://0           # or /dev/video0, rtsp://host/path, http://host/mjpeg, a file, a folder, gst:<pipeline>
    width: 1280
    height: 720
    fps: 30
    rotate: 0                 # degrees clockwise: 0, 90, 180, 270
    stall_after: 10s          # reopen the camera after this long without a frame
    # classes: [person]       # report only these on this camera
    # region: [0.1, 0.2, 0.9, 1]    # the model sees only this part, and larger: x1, y1, x2, y2 in fractions
    # close_ups: 0            # turns off the extra looks at objects that are far away
    # motion: true            # skip most frames while nothing moves
    # zones:                  # areas to watch; a point is [x, y] in fractions of the frame, from its top left
    #   driveway: {points: [[0.1, 0.5], [0.9, 0.5], [0.9, 1], [0.1, 1]], classes: [car, truck, person]}
    # lines:                  # lines to count crossings at; `edge counts` prints the totals
    #   door: {points: [[0.5, 0.2], [0.5, 0.95]], classes: [person]}

  # gate:
  #   source: rtsp://192.0.2.10/stream1
  #   username: viewer
  #   password: !file gate.password     # or ${GATE_PASSWORD}, or the password in single quotes
  #   max_fps: 5                        # detect in at most 5 frames a second, to leave time for other cameras

model:
  source: yolox-nano          # a name from `edge model list`, an .onnx file, https://... or hf://owner/repo/file
  input_size: auto            # fits the model's input to the cameras' pictures; `native` keeps the file's own size
  precision: fp16

detection:
  min_score: 0.3
  nms_iou: 0.45
  # classes: [person, car]
  # merge: {car: [truck, bus]}        # report these classes as one, under the label before the colon

# alerts:                     # what to be told of, once
#   visitor: {zone: driveway, classes: [person], stays: 5s, hours: ["22:00-06:00"]}

# The web page is at http://127.0.0.1:8480. To reach it from a phone, listen on the network and set a token:
# http: {listen: "0.0.0.0:8480", token: !file token}

outputs:                      # an output is off until you set one of its options
  jsonl:
    path: detections.jsonl    # relative to paths.state; "-" is standard output
    frames: false             # true adds a record for every frame, which wears an SD card
    max_size: 50MB
  # mqtt:
  #   url: mqtt://192.0.2.20            # or mqtts://
  #   username: edge
  #   password: !file mqtt.password
  #   home_assistant: true
  # webhook:
  #   url: https://example.org/hook     # gets each event as a POST
  #   secret: !file webhook.secret      # the key that signs each request
  # snapshots:
  #   max_size: 200MB                   # saves a picture of each event, and deletes the oldest at this size
  # notify:
  #   url: !file phone.url              # a message with a picture for each alert: ntfy, Telegram, mail, ...
  # clips:
  #   before: 10s                       # saves a video around each alert
