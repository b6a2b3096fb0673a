names: [yolov8, yolov8-face, yolov8-pose, yolov8-seg, yolov5u, yolov9, yolov10, yolo11, yolov11, yolo12, yolo26]
outputs: "[1, 4 + classes + keypoints, cells], or [1, 64 + classes + keypoints, height, width] for each stride"
preprocess: {color: rgb, mean: 0, std: 255, resize: letterbox, pad: 114}
grids: [[8, 16, 32], [8, 16, 32, 64], [4, 8, 16, 32], [4, 8, 16], [16, 32]]
exports:
  # Decoded. A model of oriented boxes turns them with Cos.
  - outputs: {table: [columns, rows]}
    lacks: [Cos]
    head: &decoded
      order: [column, row]
      boxes: {coding: {one_of: [center, corners]}, unit: {one_of: [pixels, fractions]}}
      scores: {column: 4}
      extras:
        one_of:
          - null
          - keypoints: {column: last, roles: [x, y, value]}
          - keypoints: {column: last, roles: [x, y]}

  # Transposed. With Exp it would be a YOLOX.
  - outputs: {table: [rows, columns]}
    lacks: [Cos, Exp]
    checks: [first_score_is_no_objectness]
    head: &transposed {<<: *decoded, order: [row, column]}

  - outputs: {table: [columns, rows]}
    grids: []
    only_if_named: true
    head: *decoded

  - outputs: {table: [rows, columns]}
    grids: []
    only_if_named: true
    head: *transposed

  # The raw head: for each side of a box a distribution over 16 cells, and then the classes.
  - outputs:
      one_of:
        - {"map_{stride}": [columns, down, across]}
        - {"map": [columns, rows]}
    head: &raw
      order: [column, cell]
      boxes: {coding: distribution, bins: 16}
      scores: {column: 64, coding: {one_of: [sigmoid, plain]}}
      extras:
        one_of:
          - null
          - keypoints: {column: last, roles: [x, y, sigmoid], coding: doubled}
          - keypoints: {column: last, roles: [x, y], coding: doubled}

  - outputs:
      one_of:
        - {"map_{stride}": [down, across, columns]}
        - {"map_{stride}": [rows, columns]}
        - {"map": [rows, columns]}
    head: {<<: *raw, order: [cell, column]}

  # Boxes and classes apart. Rockchip's exporter adds the sum of each cell's scores.
  - outputs:
      one_of:
        - {"boxes_{stride}": [64, down, across], "scores_{stride}": [classes, down, across]}
        - "boxes_{stride}": [64, down, across]
          "scores_{stride}": [classes, down, across]
          "sum_{stride}": {shape: [1, down, across], like: [sum]}
    head: &apart
      order: [column, cell]
      boxes: {output: "boxes_{stride}", coding: distribution}
      scores: {output: "scores_{stride}", coding: {one_of: [sigmoid, plain]}}

  - outputs: {"boxes_{stride}": [down, across, 64], "scores_{stride}": [down, across, classes]}
    head: {<<: *apart, order: [cell, column]}
