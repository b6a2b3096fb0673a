names: [picodet, pp-picodet]
outputs: "for each stride, scores [1, cells, classes] and boxes [1, cells, 32]"
preprocess: {color: rgb, mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375], resize: stretch, pad: 0}
exports:
  # NanoDet has these outputs too, and takes BGR. Its activations tell it apart.
  - outputs: {"boxes_{stride}": [rows, {one_of: [32, columns]}], "scores_{stride}": [rows, classes]}
    grids: [[8, 16, 32, 64], [8, 16, 32]]
    has: [HardSigmoid]
    lacks: [LeakyRelu]
    head:
      order: [cell, column]
      boxes: {output: "boxes_{stride}", coding: distribution}
      scores: {output: "scores_{stride}"}

  # Decoded, and cut before its NMS. PaddleDetection's other models with HardSigmoid have three grids.
  - outputs:
      boxes: {shape: [rows, 4], named: [decoded_boxes]}
      scores: {shape: [rows, classes], named: [class_scores]}
    grids: [[8, 16, 32, 64]]
    needs: [scale_factor]
    has: [HardSigmoid]
    head:
      order: [row, column]
      boxes: {output: boxes, coding: corners}
      scores: {output: scores}
