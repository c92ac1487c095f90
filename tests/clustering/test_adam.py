import copy

import torch

from fcluster_core.runtime.adam import Adam


def test_it_takes_the_same_steps_as_torchs():
    torch.manual_seed(0)
    ours = torch.nn.Linear(5, 3)
    theirs, inputs = copy.deepcopy(ours), torch.randn(20, 8, 5)
    optimisers = Adam(ours, 0.01), torch.optim.Adam(theirs.parameters(), 0.01, fused=True)
    for network, optimiser in zip((ours, theirs), optimisers, strict=True):
        for batch in inputs:
            network.zero_grad()
            network(batch).square().mean().backward()
            optimiser.step()
    assert torch.equal(ours.weight, theirs.weight)
    assert torch.equal(ours.bias, theirs.bias)
