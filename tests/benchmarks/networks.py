"""Both networks, beside a plain ONNX Runtime session of the same files, on the CPU and on a GPU if there is one."""

import collections
import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from models.imaging.pixels import squash
from models.inference import rewriting, runners, tuning
from models.inference.manifest import Manifest
from models.inference.networks import Networks, count_gpus
from models.inference.picture import Picture
from tests.benchmarks.timing import by_turns, compare
from tests.support.films import labelled

NAMES = "identity", "findings"


def batch_of(manifest, name, pictures):
    return np.stack([squash(each, manifest.networks[name].size) for each in pictures])[:, None] / np.float32(255)


def race(manifest, device, pictures, rounds, target):
    ours = Networks(manifest, device)
    theirs = {name: onnxruntime.InferenceSession(manifest.weights(name), providers=[ours.provider]) for name in NAMES}
    seconds = by_turns(
        lambda: [ours.run(name, pictures) for name in NAMES],
        lambda: [theirs[name].run(None, {"film": batch_of(manifest, name, pictures)}) for name in NAMES],
        rounds,
    )
    work = f"Both networks on {device}, a film in batches of {len(pictures)}"
    compare(work, *(each / len(pictures) for each in seconds), "plain session", target)
    if ours.forms:
        print(f"  as {ours.forms}")


def profile(manifest, picture):
    """Where the tuned form's time goes on one thread."""
    spent = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for name in NAMES:
            stored, options = manifest.weights(name), onnxruntime.SessionOptions()
            content = rewriting.rewrite(stored, "int8") if name in tuning.IN_EIGHT_BITS else stored
            options.intra_op_num_threads, options.enable_profiling = 1, True
            options.profile_file_prefix = f"{scratch}/{name}"
            session = onnxruntime.InferenceSession(content, options, [runners.CPU])
            for _ in range(3):
                session.run(None, {"film": batch_of(manifest, name, [picture])})
            for event in json.loads(Path(session.end_profiling()).read_text()):
                if event["cat"] == "Node":
                    spent[event["args"]["op_name"]] += event["dur"]
    print("  " + ", ".join(f"{name} {each / spent.total():.0%}" for name, each in spent.most_common(3)))


if __name__ == "__main__":
    rows = labelled().split("external")[::3][:64]
    films, run = [Picture.of(labelled().pixels(row)).pixels for row in rows], partial(race, shipped := Manifest.load())
    run("cpu", films[:1], 9, 3)
    run("cpu", films[:8], 3, 3)
    profile(shipped, films[0])
    if count_gpus():
        run("cuda", films[:1], 200, 2)
        run("cuda", films, 20, 2.5)
    else:
        print("Both networks on a GPU: not measured, since there is none")
