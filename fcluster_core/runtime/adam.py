"""The Adam optimiser. Making one of torch's imports its compiler, which takes about a second."""

import torch
from torch import nn
from torch.optim.adam import adam


class Adam:
    """As `torch.optim.Adam(fused=True)` with its default settings."""

    def __init__(self, network: nn.Module, learning_rate: float) -> None:
        self._weights, self._learning_rate = list(network.parameters()), learning_rate
        self._means = [torch.zeros_like(weights) for weights in self._weights]
        self._squares = [torch.zeros_like(weights) for weights in self._weights]
        self._steps = [torch.zeros((), device=weights.device) for weights in self._weights]

    @torch.no_grad()
    def step(self) -> None:
        """Change the weights by their gradients. All of them must have one."""
        gradients = [weights.grad for weights in self._weights if weights.grad is not None]
        adam(
            list(self._weights),
            gradients,
            self._means,
            self._squares,
            max_exp_avg_sqs=[],
            state_steps=self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._learning_rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )
