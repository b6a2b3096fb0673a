names: [retinaface]
outputs: "boxes [1, 2 x cells, 4], scores [1, 2 x cells, 2] and landmarks [1, 2 x cells, 10]"
preprocess: {color: bgr, mean: [104, 117, 123], std: 1, resize: letterbox, pad: 114}
grids: [[8, 16, 32]]
usual_anchors:
  - of: [retinaface]
    anchors: [[16,16, 32,32], [64,64, 128,128], [256,256, 512,512]]
exports:
  # Detectors of number plates that derive from it have four landmarks.
  - outputs: {boxes: [rows, 4], scores: [rows, 2], points: [rows, {one_of: [10, 8]}]}
    rows_per_cell: 2
    checks: [scores_add_up_with_background]
    head:
      order: [cell, anchor, column]
      boxes: {output: boxes, coding: retinaface}
      scores: {output: scores, column: 1}
      extras:
        landmarks: {output: points, roles: [x, y], coding: retinaface}
