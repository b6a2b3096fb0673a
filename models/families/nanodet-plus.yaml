names: [nanodet-plus, nanodet]
outputs: "[1, cells, classes + 32]"
preprocess: {color: bgr, mean: [103.53, 116.28, 123.675], std: [57.375, 57.12, 58.395], resize: stretch, pad: 0}
exports:
  # Its authors give it four grids, and every earlier NanoDet three.
  - outputs: {table: [rows, columns]}
    grids: [[8, 16, 32, 64]]
    head: &head
      order: [cell, column]
      scores: {column: 0}
      boxes:
        coding: distribution
        cell_offset: 0
        # From 2 to 17 bins, the fewest first: with too few, some logits would be among the scores, which shows.
        column: {one_of: [-8, -12, -16, -20, -24, -28, -32, -36, -40, -44, -48, -52, -56, -60, -64, -68]}

  - outputs: {table: [rows, columns]}
    grids: [[8, 16, 32]]
    unless_named: the first NanoDet has the same output, and its boxes lie half a cell further down and right
    head: *head
