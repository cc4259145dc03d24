"""The usual baseline for retrieval: the pooled features of DenseNet-201 as it learned ImageNet."""

import numpy as np
import timm
import torch

from models.imaging.pixels import squash
from models.numeric import unit

WEIGHTS, SIDE = "densenet201.tv_in1k", 224


class DenseNet:
    def __init__(self):
        self.network = timm.create_model(WEIGHTS, pretrained=True, num_classes=0).eval()
        self.network.to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def vector(self, pixels):
        settings = self.network.pretrained_cfg
        colours = (squash(pixels, SIDE)[None, ..., None] / 255 - np.array(settings["mean"])) / settings["std"]
        return unit(self.network(torch.from_numpy(colours).float().permute(0, 3, 1, 2))[0].numpy())
