names: [yolov5-face, yolov5, yolov7]
# Its five landmarks lie before the classes. Detectors of number plates that derive from it have four.
outputs: "[1, 3 x cells, 15 + classes], or [1, 3, height, width, 15 + classes] for each stride"
preprocess: {color: rgb, mean: 0, std: 255, resize: letterbox, pad: 114}
grids: [[8, 16, 32], [8, 16, 32, 64]]
usual_anchors:
  - of: [yolov5-face]
    anchors: [[4,5, 8,10, 13,16], [23,29, 43,55, 73,105], [146,217, 231,300, 335,433]]
exports:
  - outputs:
      one_of:
        - {table: [rows, columns]}
        - {table: [rows, columns], "map_{stride}": [anchors, down, across, columns]}
    rows_per_cell: 3
    head:
      output: table
      order: [row, column]
      boxes: {coding: center}
      objectness: {column: 4}
      scores: {column: {one_of: [15, 13]}}
      extras:
        landmarks: {column: 5, roles: [x, y]}

  - outputs:
      one_of:
        - {"map_{stride}": [anchors, down, across, columns]}
        - {"map_{stride}": [anchors, cells, columns]}
        - {"map_{stride}": [rows, columns]}
        - {"map": [rows, columns]}
    rows_per_cell: 3
    checks: [a_single_class_is_certain]
    head: &logits
      order: {one_of: [[anchor, cell, column], [cell, anchor, column]]}
      boxes: {coding: yolov5}
      objectness: {column: 4}
      scores: {column: {one_of: [15, 13]}, coding: sigmoid}
      extras:
        landmarks: {column: 5, roles: [x, y], coding: anchor}

  - outputs: {"map_{stride}": [channels, down, across]}
    rows_per_cell: 3
    checks: [a_single_class_is_certain]
    head: {<<: *logits, order: [anchor, column, cell]}
