names: [rfdetr, rf-detr]
outputs: "dets [1, queries, 4] and labels [1, queries, classes]"
preprocess: {color: rgb, mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375], resize: stretch, pad: 0}
labels: coco-91.txt
exports:
  - outputs:
      logits: {shape: [rows, classes], named: [labels]}
      boxes: {shape: [rows, 4], named: [dets]}
    head: &head
      order: [row, column]
      boxes: {output: boxes, coding: center, unit: fractions}
      scores: {output: logits, coding: sigmoid}
      nms: false

  - outputs:
      logits: {shape: [rows, classes], named: [logits, pred_logits]}
      boxes: {shape: [rows, 4], named: [pred_boxes, boxes]}
    has: [TopK]
    lacks: [MaxPool]
    unless_named: RT-DETR and D-FINE have the same outputs, and scale their pixels in another way
    head: *head
