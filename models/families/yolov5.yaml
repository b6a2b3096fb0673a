names: [yolov5, yolov5-lite, yolov5-seg, yolov6, yolov7, yolov7-tiny, yolov7-face, yolov7-pose]
outputs: "[1, 3 x cells, 5 + classes], or [1, 3, height, width, 5 + classes] for each stride"
preprocess: {color: rgb, mean: 0, std: 255, resize: letterbox, pad: 114}
grids: [[8, 16, 32], [8, 16, 32, 64], [4, 8, 16, 32], [4, 8, 16], [16, 32]]
usual_anchors:
  - of: [yolov5, yolov5-lite, yolov7-tiny]
    anchors: [[10,13, 16,30, 33,23], [30,61, 62,45, 59,119], [116,90, 156,198, 373,326]]
  - of: [yolov7]
    anchors: [[12,16, 19,36, 40,28], [36,75, 76,55, 72,146], [142,110, 192,243, 459,401]]
  - of: [yolov5, yolov7]
    anchors:
      - [19,27, 44,40, 38,94]
      - [96,68, 86,152, 180,137]
      - [140,301, 303,264, 238,542]
      - [436,615, 739,380, 925,792]
exports:
  # Decoded. Older exports give the raw maps as well.
  - outputs: &table_and_perhaps_maps
      one_of:
        - {table: [rows, columns]}
        - {table: [rows, columns], "map_{stride}": [anchors, down, across, columns]}
    rows_per_cell: 3
    head: &decoded
      output: table
      order: [row, column]
      boxes: {coding: {one_of: [center, corners]}, unit: {one_of: [pixels, fractions]}}
      objectness: {column: 4}
      scores: {column: 5}

  - outputs: *table_and_perhaps_maps
    rows_per_cell: 3
    head:
      <<: *decoded
      extras:
        keypoints: {column: last, roles: [x, y, value]}

  # Without anchors, as YOLOv6. With Exp it would be a YOLOX.
  - outputs: {table: [rows, columns]}
    lacks: [Exp]
    head: *decoded

  - outputs: {table: [rows, columns]}
    grids: []
    only_if_named: true
    head: *decoded

  # Not decoded. YOLO-Fastest has such shapes too, and a softmax over its classes.
  - outputs: &undecoded
      one_of:
        - {"map_{stride}": [anchors, down, across, columns]}
        - {"map_{stride}": [anchors, cells, columns]}
        - {"map_{stride}": [rows, columns]}
        - {"map": [rows, columns]}
    rows_per_cell: 3
    lacks: [Softmax]
    head: &logits
      order: {one_of: [[anchor, cell, column], [cell, anchor, column]]}
      boxes: {coding: yolov5}
      objectness: {column: 4}
      scores: {column: 5, coding: sigmoid}

  - outputs: *undecoded
    rows_per_cell: 3
    lacks: [Softmax]
    head: &after_sigmoid
      <<: *logits
      boxes: {coding: yolov5_after_sigmoid}
      scores: {column: 5}

  # The last convolutions, with the channels first or last.
  - outputs: {"map_{stride}": [channels, down, across]}
    rows_per_cell: 3
    lacks: [Softmax]
    unless_named: &like_darknet YOLOv3 and YOLOv4 have the same outputs as YOLOv5, and code their boxes in other ways
    head:
      one_of:
        - {<<: *logits, order: [anchor, column, cell]}
        - {<<: *after_sigmoid, order: [anchor, column, cell]}

  - outputs: {"map_{stride}": [down, across, channels]}
    rows_per_cell: 3
    lacks: [Softmax]
    unless_named: *like_darknet
    head:
      one_of:
        - {<<: *logits, order: [cell, anchor, column]}
        - {<<: *after_sigmoid, order: [cell, anchor, column]}
