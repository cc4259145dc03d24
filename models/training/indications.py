"""Two small networks that rank likely findings. `models.ranking` runs what they learn."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.indications.fit import Fit
from models.indications.predictor import WINDOW, Inputs, Method
from models.numeric import Floats, log_odds

WIDTH, BATCH, EPOCHS = 32, 64, 12
FEWEST_STEPS, MOST_STEPS = 120, 6000


class Network(nn.Module):
    """A dense layer over which words are there, or a convolution over their order."""

    def __init__(self, known: int, shares: Floats, convolved: bool) -> None:
        super().__init__()
        self.embedding = nn.Embedding(known + 1, WIDTH, padding_idx=0)
        self.filters = nn.Conv1d(WIDTH, WIDTH, WINDOW, padding=1, bias=False) if convolved else None
        self.person, self.out = nn.Linear(4, WIDTH), nn.Linear(WIDTH, len(shares))
        # It starts as plain frequency, and must earn each step away from that.
        with torch.no_grad():
            self.embedding.weight *= 0.05
            self.out.weight *= 0.1
            self.out.bias.copy_(torch.from_numpy(log_odds(shares)))

    def forward(self, words: Tensor, person: Tensor) -> Tensor:
        if self.filters is None:
            ordered = words.sort(dim=1).values
            text = self.embedding(ordered * (ordered != functional.pad(ordered, (1, -1)))).sum(dim=1)
        else:
            text = self.filters(self.embedding(words).transpose(1, 2)).amax(dim=2)
        odds: Tensor = self.out(functional.dropout((text + self.person(person)).relu(), 0.4, self.training))
        return odds

    def weights(self) -> dict[str, list[list[float]]]:
        found = {"embedding": self.embedding.weight, "person": self.person.weight, "out": self.out.weight}
        found |= {"person_bias": self.person.bias[None], "out_bias": self.out.bias[None]}
        if self.filters is not None:
            found["filters"] = self.filters.weight.flatten(1)
        return {name: each.tolist() for name, each in found.items()}


def trained(inputs: Inputs, truth: Floats, convolved: bool) -> Network:
    torch.manual_seed(0)
    network = Network(inputs.known, truth.mean(axis=0), convolved)
    words, person, wanted = map(torch.from_numpy, (inputs.words, inputs.person, truth.astype(np.float32)))
    steps = min(max(EPOCHS * len(truth) // BATCH, FEWEST_STEPS), MOST_STEPS)
    optimiser = torch.optim.AdamW(network.parameters(), 0.005, weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for batch in torch.randint(len(truth), (steps, BATCH)):
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(network(words[batch], person[batch]), wanted[batch]).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
    return network.eval()


def _fit(inputs: Inputs, truth: Floats, convolved: bool) -> dict[str, Any]:
    return {"weights": trained(inputs, truth, convolved).weights()}


NETWORK_FITS: dict[Method, Fit] = {"dense": partial(_fit, convolved=False), "cnn": partial(_fit, convolved=True)}
