names: [scrfd]
outputs: "for each stride, scores [1, 2 x cells, 1], boxes [1, 2 x cells, 4] and perhaps landmarks [1, 2 x cells, 10]"
preprocess: {color: rgb, mean: 127.5, std: 128, resize: top_left, pad: 0}
labels: [face]
exports:
  - &with_landmarks
    outputs: {"scores_{stride}": [rows, 1], "boxes_{stride}": [rows, 4], "points_{stride}": [rows, 10]}
    grids: [[8, 16, 32]]
    rows_per_cell: 2
    head: &head
      order: [cell, anchor, column]
      boxes: {output: "boxes_{stride}", coding: distances, cell_offset: 0}
      scores: {output: "scores_{stride}"}
      extras:
        landmarks: {output: "points_{stride}", roles: [x, y]}

  - &without_landmarks
    <<: *with_landmarks
    outputs: {"scores_{stride}": [rows, 1], "boxes_{stride}": [rows, 4]}
    head: {<<: *head, extras: null}

  - {<<: *with_landmarks, grids: [[8, 16, 32, 64, 128]], rows_per_cell: 1}
  - {<<: *without_landmarks, grids: [[8, 16, 32, 64, 128]], rows_per_cell: 1}
