names: [deim-dinov3, deim, deimv2]
# DEIMv2 in the sizes S to X, whose backbone is a vision transformer. Its rotary position embedding needs Neg.
outputs: labels, boxes and scores, or logits and pred_boxes
preprocess: {color: rgb, mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375], resize: stretch, pad: 0}
exports:
  - outputs:
      boxes: {shape: [rows, 4], named: [decoded_boxes]}
      scores: {shape: [rows, classes], named: [class_scores]}
    needs: [cut_top_k, orig_target_sizes, Neg]
    unless_named: &sizes DEIMv2 S to X scale their pixels in another way than its smaller sizes, D-FINE and RT-DETR
    head:
      order: [row, column]
      boxes: {output: boxes, coding: corners}
      scores: {output: scores}
      nms: false

  - outputs:
      labels: {shape: [rows], named: [labels]}
      boxes: {shape: [rows, 4], named: [boxes]}
      scores: {shape: [rows], named: [scores]}
    needs: [Neg]
    unless_named: *sizes
    head:
      order: [row, column]
      boxes: {output: boxes, coding: corners, unit: {one_of: [pixels, fractions]}}
      scores: {output: scores}
      class_ids: {output: labels}
      nms: false

  - outputs:
      logits: {shape: [rows, classes], named: [logits, pred_logits]}
      boxes: {shape: [rows, 4], named: [pred_boxes, boxes]}
    needs: [Neg]
    unless_named: *sizes
    head:
      order: [row, column]
      boxes: {output: boxes, coding: center, unit: fractions}
      scores: {output: logits, coding: sigmoid}
      nms: false
