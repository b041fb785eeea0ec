title: Continual-CLIP
summary: Zero-shot CLIP. It trains nothing, and predicts the class whose name is nearest to the image.
citation: Thengane et al., CLIP model is an Efficient Continual Learner, arXiv 2022
stores: nothing
head: {name: text, templates: ["a bad photo of a {}."]}   # vgthengane/Continual-CLIP, for CIFAR-100
parts:
  zero_shot: {}
search:
  text.templates: [["a bad photo of a {}."], ["a photo of a {}."], ["a good photo of a {}."], ["{}"]]
