"""The twin as a PyTorch module. It calls the C++ twin, and has no physics of its own."""

import types
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .errors import BadInput
from .twin_library import Model
from .values import spelt_out
from .wire import PathLike


def _dense(values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return values.detach().resolve_conj().resolve_neg().to("cpu", dtype).contiguous()


def _addresses(tensors: Sequence[torch.Tensor]) -> list[int]:
    return [tensor.data_ptr() for tensor in tensors]


def _dense_layers(model: Model, layers: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    if (shapes := [tuple(layer.shape) for layer in layers]) != model.layer_shapes:
        raise BadInput(f"the layers have the shapes {shapes}, but the design's have {model.layer_shapes}.")
    return [_dense(layer, torch.float32) for layer in layers]


class _Simulation(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """Its tensors are the inputs, then each layer, then the value of each name."""

    @staticmethod
    def forward(
        context: Any, model: Model, light: tuple[str, bool], names: list[str], *tensors: torch.Tensor
    ) -> torch.Tensor:
        given, first_value = tensors[0], len(tensors) - len(names)
        inputs, layers = _dense(given, torch.complex64), _dense_layers(model, tensors[1:first_value])
        geometry = {name: float(value) for name, value in zip(names, tensors[first_value:], strict=True)}
        images = torch.empty((*given.shape[:-2], *model.output_shape), dtype=torch.float32, device="cpu")
        count = given.shape[:-2].numel()
        context.traced = model.forward(_addresses(layers), geometry, *light, count, *_addresses([inputs, images]))
        context.names = names
        context.forms = [(tensor.shape, tensor.dtype, tensor.device) for tensor in tensors]
        return images.to(given.device)

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator, unused-ignore]
    def backward(context: Any, by_image: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        needed, forms, names = context.needs_input_grad[3:], context.forms, context.names
        first_value = len(forms) - len(names)
        by_image = _dense(by_image, torch.float32)
        by_input = torch.empty(forms[0][0], dtype=torch.complex64, device="cpu")
        by_layer = [torch.zeros(shape, dtype=torch.float32, device="cpu") for shape, _, _ in forms[1:first_value]]
        wanted = [name for name, need in zip(names, needed[first_value:], strict=True) if need]
        slopes = context.traced.backward(
            by_image.data_ptr(),
            _addresses(by_layer) if any(needed[1:first_value]) else None,
            by_input.data_ptr() if needed[0] else None,
            wanted,
        )
        by_name = dict(zip(wanted, slopes, strict=True))
        by_value = [torch.tensor(by_name.get(name, 0), dtype=torch.float64) for name in names]
        gradients = [by_input if forms[0][1].is_complex else by_input.real, *by_layer, *by_value]
        return (None,) * 3 + tuple(
            gradient.reshape(shape).to(device, dtype) if need else None
            for gradient, need, (shape, dtype, device) in zip(gradients, needed, forms, strict=True)
        )


class Twin(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """Predicts what a design's sensor sees.

    Its parameters are the layers, in `layers`: levels of an etched layer, or radians of a phase layer.
    `relief` and `processor` are as in `lightbench-twin simulate`.
    """

    def __init__(self, design: PathLike, *, relief: str | None = None, processor: str = "auto") -> None:
        super().__init__()
        self._model = Model(design, relief, processor)
        layers = [torch.empty(shape, dtype=torch.float32, device="cpu") for shape in self._model.layer_shapes]
        for index, layer in enumerate(layers):
            self._model.read_layer(index, layer.data_ptr())
        self.layers = torch.nn.ParameterList(torch.nn.Parameter(layer) for layer in layers)

    @property
    def geometry(self) -> Mapping[str, float]:
        """The design's own gaps, offsets and angles, in metres and radians, by names such as "gap2" and "layer1.x"."""
        return types.MappingProxyType(self._model.geometry)

    def forward(
        self,
        images: Any,
        wavelength: Any,
        *,
        backward: bool = False,
        geometry: Mapping[str, torch.Tensor | float] | None = None,
    ) -> torch.Tensor:
        """The mean intensity over each output pixel, for each image in the last two dimensions of `images`.

        The values in `geometry` take the place of the design's for this call, and get gradients if they require them.
        """
        images = torch.as_tensor(images)
        if tuple(images.shape[-2:]) != self._model.input_shape:
            raise BadInput(
                f"the images have the shape {tuple(images.shape)}, which must end in {self._model.input_shape}."
            )
        geometry = geometry or {}
        values = [torch.as_tensor(value, dtype=torch.float64) for value in geometry.values()]
        light = (str(spelt_out(wavelength)), backward)
        return _Simulation.apply(self._model, light, list(geometry), images, *self.layers, *values)

    def save(self, path: PathLike, geometry: Mapping[str, torch.Tensor | float] | None = None) -> None:
        """Writes a design file with the layers as they are now, and their files beside it."""
        layers = _dense_layers(self._model, list(self.layers))
        self._model.save(_addresses(layers), {name: float(value) for name, value in (geometry or {}).items()}, path)
