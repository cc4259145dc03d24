"""The networks that can be trained, and the weights that each starts from."""

from pathlib import Path

import torch
from torch import nn

from models.inference.manifest import SHIPPED, Manifest
from models.training import trunk
from models.training.findings import FindingsTask
from models.training.identity import IdentityTask
from models.training.run import Plan
from models.training.task import Task
from models.training.visual import VisualTask
from models.training.weights import load_weights

TASKS: dict[str, type[Task]] = {task.name: task for task in (IdentityTask, FindingsTask, VisualTask)}


def starting_network(plan: Plan) -> nn.Module:
    task = TASKS[plan.network]
    torch.manual_seed(plan.seed)
    if plan.start == "shipped" or plan.base:
        manifest = Manifest.load(plan.base or SHIPPED)
        network = load_weights(task.build(), manifest.weights(task.name))
    else:
        network = task.build({"scratch": None, "trunk": trunk.PUBLIC}.get(plan.start, Path(plan.start)))
    trunk.freeze(network, plan.freeze)
    return network
