names: [end2end, yolov10, yolo26]
outputs: "[1, boxes, 6]"
preprocess: {color: rgb, mean: 0, std: 255, resize: letterbox, pad: 114}
exports:
  - outputs: {table: [rows, 6]}
    checks: [rows_are_no_cells]
    head: &list
      order: [row, column]
      boxes: {coding: corners}
      scores: {column: 4}
      class_ids: {column: 5}
      nms: false

  - outputs: {table: [rows, columns]}
    checks: [rows_are_no_cells, metadata_has_keypoints]
    head:
      <<: *list
      extras:
        keypoints: {column: 6, roles: {one_of: [[x, y, value], [x, y]]}}
