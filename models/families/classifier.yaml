names: [classifier]
outputs: "[1, classes]"
# As timm's ResNets. It holds only for ImageNet's 1,000 classes: for any other, the user gives the preprocessing.
preprocess:
  color: rgb
  mean: [123.675, 116.28, 103.53]
  std: [58.395, 57.12, 57.375]
  resize: crop
  pad: 0
  crop: 0.95
  interpolation: cubic
exports:
  - outputs:
      scores: {one_of: [[classes], [classes, 1, 1]]}
    head:
      scores: {coding: {one_of: [plain, softmax]}}
