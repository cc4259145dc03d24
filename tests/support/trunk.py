"""A file in the form of the public trunk, made from the shipped weights, so that no test needs a download."""

import onnx
from safetensors.numpy import save_file

from models.inference.manifest import Manifest
from models.inference.rewriting import stored_weights


def trunk_file(folder):
    stored = stored_weights(onnx.load_from_string(Manifest.load().weights("findings")).graph)
    own = {name: values for name, values in stored.items() if name.startswith("trunk.") and ":" not in name}
    trunk = {name.removeprefix("trunk."): values for name, values in own.items()}
    # The public one takes three colours.
    trunk["patch_embed.proj.weight"] = trunk["patch_embed.proj.weight"].repeat(3, axis=1) / 3
    save_file(trunk, path := folder / "trunk.safetensors")
    return path
