"""How Signformer's weights start."""

from torch import nn


def initialise(network: nn.Module) -> None:
    """Xavier's uniform weights, and biases of zero."""
    for module in network.modules():
        if isinstance(module, nn.Linear | nn.Conv2d | nn.Embedding):
            nn.init.xavier_uniform_(module.weight)
        if isinstance(module, nn.Linear) and module.bias is not None:
            nn.init.zeros_(module.bias)
