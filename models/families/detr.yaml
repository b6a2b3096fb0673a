names: [detr]
outputs: "logits [1, queries, classes + 1] and pred_boxes [1, queries, 4]"
preprocess: {color: rgb, mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375], resize: stretch, pad: 0}
exports:
  # Its successors sample with GridSample, and have a sigmoid in place of the softmax.
  - outputs:
      logits: {shape: [rows, columns], named: [logits, pred_logits]}
      boxes: {shape: [rows, 4], named: [pred_boxes]}
    lacks: [GridSample]
    head:
      order: [row, column]
      boxes: {output: boxes, coding: center, unit: fractions}
      scores: {output: logits, coding: softmax}
      nms: false
