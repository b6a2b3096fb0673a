names: [darknet, yolov3, yolo-fastest]
# Its many ports prepare pictures in their own ways, so it has no preprocessing. YOLOv4 scales its centres, and is not this.
outputs: "[1, 3 x (5 + classes), height, width] for each stride"
grids: [[8, 16, 32], [16, 32]]
usual_anchors:
  - of: [yolov3]
    anchors: [[10,13, 16,30, 33,23], [30,61, 62,45, 59,119], [116,90, 156,198, 373,326]]
exports:
  - outputs: {"map_{stride}": [channels, down, across]}
    rows_per_cell: 3
    unless_named: &like_yolov5 YOLOv5 and YOLOv7 have the same outputs as YOLOv3, and code their boxes in another way
    head: &head
      order: [anchor, column, cell]
      boxes: {coding: darknet}
      objectness: {column: 4}
      scores: {column: 5, coding: sigmoid}

  - outputs: {"map_{stride}": [down, across, channels]}
    rows_per_cell: 3
    unless_named: *like_yolov5
    head: {<<: *head, order: [cell, anchor, column]}
