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
model: {source: walk.onnx, backend: tensorrt, family: yolox, labels: [person], precision: fp16}
outputs:
  jsonl: {path: events.jsonl}
  webhook: {url: "http://${RECEIVER}/hook"}
  snapshots: {max_size: 10MB}
http: {listen: "127.0.0.1:0"}
board: {root: board}
health: {ignore: [time, disk, memory, throughput]}
