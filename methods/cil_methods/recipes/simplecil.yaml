extends: ncm.yaml
title: SimpleCIL
summary: Nearest class mean by cosine on a frozen backbone. It is ncm, under the name that the pretrained literature uses.
citation: Zhou et al., Revisiting Class-Incremental Learning with Pre-Trained Models, 2023
stores: class means
