title: Patch sparse
summary: Five prototypical parts a class on a frozen backbone, each an average of patches, so explanations are short.
stores: the patches' covariance
ours: true
head: averaged_parts
parts:
  no_training: {}
search:
  part_clustering.shrinkage: {loguniform: [0.01, 3]}
