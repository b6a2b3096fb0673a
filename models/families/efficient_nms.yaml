names: [efficient_nms]
outputs: a count, boxes, scores and classes
preprocess: {color: rgb, mean: 0, std: 255, resize: letterbox, pad: 114}
exports:
  # Exporters name the plugin's outputs as they like.
  - outputs:
      count: {one_of: [[1], []]}
      boxes: [rows, 4]
      scores: {shape: [rows], like: [score]}
      classes: {shape: [rows], like: [int32, int64]}
    checks: [is_not_from_tensorflow]
    # In FP16 on JetPack 4, the plugin gives some scores 1 too low and leaves duplicates, so NMS is run again.
    head:
      order: [row, column]
      boxes: {output: boxes, coding: corners}
      scores: {output: scores, coding: wrapped}
      class_ids: {output: classes}
      row_count: {output: count}
