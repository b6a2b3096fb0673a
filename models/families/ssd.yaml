names: [ssd, ultraface]
outputs: "scores [1, priors, 1 + classes] and boxes [1, priors, 4]"
preprocess: {color: rgb, mean: 127, std: 128, resize: stretch, pad: 0}
exports:
  - outputs:
      boxes: {shape: [rows, 4], like: [box], not_named: [pred_boxes, decoded_boxes]}
      scores: [rows, columns]
    checks: [scores_add_up_with_background]
    head:
      order: [row, column]
      boxes: {output: boxes, coding: corners, unit: {one_of: [fractions, pixels]}}
      scores: {output: scores, column: 1}
