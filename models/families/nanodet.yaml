names: [nanodet, nanodet-m]
outputs: "for each stride, scores [1, cells, classes] and boxes [1, cells, 32]"
preprocess: {color: bgr, mean: [103.53, 116.28, 123.675], std: [57.375, 57.12, 58.395], resize: letterbox, pad: 0}
grids: [[8, 16, 32]]
exports:
  # PicoDet has these outputs too, and takes RGB. Its activations tell it apart.
  - outputs:
      "boxes_{stride}": [rows, {one_of: [32, 44, 68, columns]}]
      "scores_{stride}": [rows, classes]
    has: [LeakyRelu]
    lacks: [HardSigmoid]
    head:
      order: [cell, column]
      boxes: {output: "boxes_{stride}", coding: distribution}
      scores: {output: "scores_{stride}"}

  - outputs: {table: [rows, columns]}
    unless_named: NanoDet-Plus has the same output, and its boxes lie half a cell further up and left
    head:
      order: [cell, column]
      scores: {column: 0}
      boxes:
        coding: distribution
        column: {one_of: [-8, -12, -16, -20, -24, -28, -32, -36, -40, -44, -48, -52, -56, -60, -64, -68]}
