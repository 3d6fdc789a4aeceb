"""From torch functions to ONNX graphs, and from several graphs to one file."""

import logging
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import onnx
import torch
from onnx import GraphProto, TensorProto, compose, helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

OPSET, IR_VERSION = 21, 10

type Tensors = dict[str, Tensor]


class _Function(nn.Module):
    """The exporter takes a module, and finds the weights among its children."""

    def __init__(self, function: Callable[[Tensors], Tensors], weights: nn.Module) -> None:
        super().__init__()
        self.function, self.weights = function, weights

    def forward(self, inputs: Tensors) -> Tensors:
        with _Exportable():
            return self.function(inputs)


class _Exportable(TorchFunctionMode):
    """Replaces the calls that the exporter gets wrong."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is functional.max_pool1d and len(args) == 3:
            # It would fix the number of frames to the example's.
            values, size, stride = args
            return functional.max_pool2d(values[..., None], (size, 1), (stride, 1))[..., 0]
        if function in (torch.clamp, Tensor.clamp) and args[0].is_floating_point():
            # It fails on one float and one integer as the bounds.
            bounds = dict(zip(("min", "max"), args[1:], strict=False)) | kwargs
            floats = {name: float(x) if isinstance(x, int) else x for name, x in bounds.items()}
            return function(args[0], **floats)
        return function(*args, **kwargs)


@torch.no_grad()
def trace(
    function: Callable[[Tensors], Tensors],
    weights: nn.Module,
    example: Tensors,
    free_axes: Mapping[str, int],
) -> tuple[GraphProto, Tensors]:
    """The function's graph and the example's results. An input's free axis may have any length."""
    results = function(example)
    free = {
        n: {free_axes[n]: torch.export.Dim.DYNAMIC} if n in free_axes else None for n in example
    }
    for library in "torch.onnx", "onnx_ir", "onnxscript":
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Function(function, weights).eval(),
            # The exporter would take two inputs that are one tensor for the same input.
            kwargs={"inputs": {name: tensor.clone() for name, tensor in example.items()}},
            dynamic_shapes={"inputs": free},
            input_names=list(example),
            output_names=list(results),
            opset_version=OPSET,
            verbose=False,
        )
    assert program
    graph = program.model_proto.graph
    _forget_origin(graph)
    graph.ClearField("value_info")
    # Its inner names, and those of its free lengths, must not clash with another graph's.
    prefix = f"{function.__name__}/"
    compose.add_prefix_graph(graph, prefix, rename_inputs=False, rename_outputs=False, inplace=True)
    for name, value in zip(results, graph.output, strict=True):
        if value.name != name:  # A constant result is a weight, and was renamed with those.
            graph.node.append(helper.make_node("Identity", [value.name], [name]))
            value.name = name
    for value in (*graph.input, *graph.output):
        for axis in value.type.tensor_type.shape.dim:
            axis.ClearField("dim_param")
    return graph, results


def loop(step: GraphProto, first: Tensors, condition: str) -> GraphProto:
    """Repeat a graph that gives `next_x` for each `x` of `first`, until its `is_open` is False.

    The results are `last_x`. Its other inputs come from the graphs before it.
    """
    inputs, outputs = ({value.name: value for value in each} for each in (step.input, step.output))
    counter = helper.make_tensor_value_info("iteration", TensorProto.INT64, [])
    was_open = helper.make_tensor_value_info("was_open", TensorProto.BOOL, [])
    body = helper.make_graph(
        step.node,
        "step",
        [counter, was_open, *(inputs[name] for name in first)],
        [outputs["is_open"], *(outputs[f"next_{name}"] for name in first)],
        step.initializer,
    )
    starts = [numpy_helper.from_array(value.numpy(), f"first_{n}") for n, value in first.items()]
    names = ["", condition, *(each.name for each in starts)]
    node = helper.make_node("Loop", names, [f"last_{name}" for name in first], body=body)
    return helper.make_graph([node], "loop", [], [], starts)


def joined(graphs: Sequence[GraphProto], inputs: Tensors, outputs: Iterable[str]) -> bytes:
    """One file of graphs in order, each of which takes by name what those before it give."""
    given = {value.name: value for graph in graphs for value in graph.output}
    declared = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(example.numpy().dtype),
            ["frames", *example.shape[1:]] if example.ndim else [],
        )
        for name, example in inputs.items()
    ]
    graph = helper.make_graph(
        [node for graph in graphs for node in graph.node],
        "signloom",
        declared,
        [given[name] for name in outputs],
        [weights for graph in graphs for weights in graph.initializer],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


def _forget_origin(message: Any) -> None:
    """The exporter notes each node's stack trace, which holds the paths of this computer."""
    for field in message.DESCRIPTOR.fields:
        if field.name in ("metadata_props", "doc_string"):
            message.ClearField(field.name)
        elif field.message_type and field.is_repeated:
            for each in getattr(message, field.name):
                _forget_origin(each)
        elif field.message_type and message.HasField(field.name):
            _forget_origin(getattr(message, field.name))
