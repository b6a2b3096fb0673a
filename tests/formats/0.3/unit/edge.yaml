device: {name: gate-3}
cameras:
  front:
    source: walk.avi
    loop: true
    zones:
      yard: {points: [[0.6, 0], [1, 0], [1, 1], [0.6, 1]]}
    lines:
      door: {points: [[0.5, 1], [0.5, 0]]}
      gate: {points: [[0.7, 1], [0.7, 0]]}
    routes:
      through: {from: door, to: gate, distance: 2m}
model: {source: walk.onnx, backend: tensorrt, family: yolox, labels: [person], precision: fp16}
classifiers:
  colour:
    source: colour.onnx
    classes: [person]
    labels: [blue, green, red]
    preprocess: {color: bgr, mean: 0, std: 255, resize: stretch}
alerts:
  visitor: {zone: yard, cooldown: 1h}
  passer: {line: door}
  loiterer: {stays: 1s, cooldown: 1h}
outputs:
  jsonl: {path: events.jsonl}
  webhook: {url: "http://${RECEIVER}/hook"}
  notify: {url: ["json://${RECEIVER}/phone"]}
  snapshots: {events: [alert, route_completed]}
  clips: {before: 1s, after: 1s, events: [route_completed]}
plugins:
  relay: {source: relay.py}
http: {listen: "127.0.0.1:0", edit_token: may-edit-figures}
board: {root: board}
health: {ignore: [time, disk, memory, throughput]}
