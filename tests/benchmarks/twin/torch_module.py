"""Times a training step of `lightbench.torch.Twin` beside the bare calls of the C++ twin, in milliseconds an image.

Needs PyTorch, the package, and the programs on the PATH.
"""

import statistics
import time
from pathlib import Path

import torch
from lightbench.torch import Twin
from lightbench.twin_library import Model

DESIGN = Path(__file__).resolve().parents[3] / "examples/designs/imager/imager.yaml"


def compare(batch):
    twin, model = Twin(DESIGN, relief="thin", processor="cpu"), Model(DESIGN, "thin", "cpu")
    images = torch.rand(batch, *model.input_shape)
    inputs, output = images.to(torch.complex64), torch.empty(batch, *model.output_shape)
    gradients = [torch.empty_like(layer) for layer in twin.layers]
    layers, by_layer = ([each.data_ptr() for each in tensors] for tensors in (twin.layers, gradients))

    def module():
        twin(images, "525 nm").square().sum().backward()

    def bare():
        traced = model.forward(layers, {}, "525 nm", False, batch, inputs.data_ptr(), output.data_ptr())
        traced.backward(output.data_ptr(), by_layer, None, [])

    def milliseconds(step):
        # As in training, the layers are new at each step.
        for layer in twin.layers:
            layer.data[0, 0] += 1
        twin.zero_grad()
        start = time.perf_counter()
        step()
        return 1e3 * (time.perf_counter() - start) / batch

    rounds = [(milliseconds(module), milliseconds(bare)) for _ in range(10)]
    python, cpp = map(statistics.median, zip(*rounds[1:], strict=True))
    print(f"batch of {batch}: PyTorch {python:.1f}, C++ {cpp:.1f}, ratio {python / cpp:.2f}")


if __name__ == "__main__":
    for batch in (1, 4):
        compare(batch)
