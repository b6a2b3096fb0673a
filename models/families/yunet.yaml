names: [yunet]
outputs: cls_, obj_, bbox_ and kps_ for 8, 16 and 32
preprocess: {color: bgr, mean: 0, std: 1, resize: top_left, pad: 0}
labels: [face]
grids: [[8, 16, 32]]
exports:
  - outputs:
      "cls_{stride}": {shape: [rows, 1], named: ["cls_{stride}"]}
      "obj_{stride}": {shape: [rows, 1], named: ["obj_{stride}"]}
      "bbox_{stride}": {shape: [rows, 4], named: ["bbox_{stride}"]}
      "kps_{stride}": {shape: [rows, 10], named: ["kps_{stride}"]}
    head:
      order: [cell, column]
      boxes: {output: "bbox_{stride}", coding: yolox}
      objectness: {output: "obj_{stride}"}
      scores: {output: "cls_{stride}", coding: square_root}
      extras:
        landmarks: {output: "kps_{stride}", roles: [x, y]}
