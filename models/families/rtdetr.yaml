names: [rtdetr, rt-detr, rtdetrv2, dfine, d-fine, deim, deimv2]
outputs: "labels, boxes and scores, or logits and pred_boxes, or [1, queries, 4 + classes]"
preprocess: {color: rgb, mean: 0, std: 255, resize: stretch, pad: 0}
exports:
  # The authors' export, cut before it picks its best boxes. Neg is a sign of deim-dinov3.
  - outputs:
      boxes: {shape: [rows, 4], named: [decoded_boxes]}
      scores: {shape: [rows, classes], named: [class_scores]}
    needs: [cut_top_k]
    has: [orig_target_sizes]
    lacks: [Neg]
    head:
      order: [row, column]
      boxes: {output: boxes, coding: corners}
      scores: {output: scores}
      nms: false

  - outputs:
      labels: {shape: [rows], named: [labels]}
      boxes: {shape: [rows, 4], named: [boxes]}
      scores: {shape: [rows], named: [scores]}
    lacks: [Neg]
    head:
      order: [row, column]
      boxes: {output: boxes, coding: corners, unit: {one_of: [pixels, fractions]}}
      scores: {output: scores}
      class_ids: {output: labels}
      nms: false

  # Deformable DETR, Conditional DETR and RF-DETR have these outputs too, and other preprocessing. The first two
  # normalise in groups or pick no queries, and the last has no pooling stem.
  - outputs:
      logits: {shape: [rows, classes], named: [logits, pred_logits]}
      boxes: {shape: [rows, 4], named: [pred_boxes, boxes]}
    has: [TopK, MaxPool]
    lacks: [Neg, InstanceNormalization, GroupNormalization]
    head:
      order: [row, column]
      boxes: {output: boxes, coding: center, unit: fractions}
      scores: {output: logits, coding: sigmoid}
      nms: false

  # Ultralytics' tables: with a class number, or with a score for each class.
  - outputs: {table: [rows, 6]}
    needs: [TopK]
    checks: [rows_are_queries, rows_are_no_cells]
    head:
      order: [row, column]
      boxes: {coding: center, unit: fractions}
      scores: {column: 4}
      class_ids: {column: 5}
      nms: false

  - &scores_of_classes
    outputs: {table: [rows, columns]}
    needs: [TopK]
    checks: [rows_are_queries, rows_are_no_cells]
    head:
      order: [row, column]
      boxes: {coding: center, unit: fractions}
      scores: {column: 4}
      nms: false

  - {<<: *scores_of_classes, needs: [], only_if_named: true}
