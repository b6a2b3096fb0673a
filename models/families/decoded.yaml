names: [decoded]
# What DAMO-YOLO, PP-YOLOE and YOLO-NAS give, and what is left of most graphs that are cut before their NMS.
# These outputs do not tell the preprocessing, so the family has none, and any other that fits comes first.
outputs: "boxes [1, n, 4] and scores [1, n, classes]"
exports:
  - outputs:
      boxes: {shape: [rows, 4], named: [decoded_boxes]}
      scores: {shape: [rows, classes], named: [class_scores]}
    needs: [cut_top_k]
    head:
      order: [row, column]
      boxes: {output: boxes, coding: corners}
      scores: {output: scores}
      nms: false

  - outputs:
      boxes: {shape: [rows, 4], like: [box]}
      scores: [rows, classes]
    head:
      order: [row, column]
      boxes: &boxes {output: boxes, coding: corners, unit: {one_of: [pixels, fractions]}}
      scores: {output: scores}

  - outputs:
      boxes: {shape: [rows, 4], like: [box]}
      scores: [classes, rows]
    head:
      order: [row, column]
      boxes: *boxes
      scores: {output: scores, order: [column, row]}
