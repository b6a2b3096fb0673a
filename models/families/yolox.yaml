names: [yolox]
outputs: "[1, cells, 5 + classes]"
preprocess: {color: bgr, mean: 0, std: 1, resize: top_left, pad: 114}
grids: [[8, 16, 32], [8, 16, 32, 64]]
exports:
  - outputs: {table: [rows, columns]}
    checks: [boxes_are_no_distances]
    head:
      boxes: {coding: yolox}
      objectness: {column: 4}
      scores: {column: 5}

  # Decoded. Of the families with this shape, only YOLOX decodes with Exp.
  - outputs: {table: [rows, columns]}
    has: [Exp]
    head:
      order: [row, column]
      boxes: {coding: {one_of: [center, corners]}, unit: {one_of: [pixels, fractions]}}
      objectness: {column: 4}
      scores: {column: 5}
