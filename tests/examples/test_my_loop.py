import sgdref
import torch
from torch import nn
from torch.nn import functional as F


def test_my_loop():
    data = torch.utils.data.TensorDataset(torch.randn(100, 20), torch.randint(3, (100,)))
    loader = torch.utils.data.DataLoader(data, batch_size=16, shuffle=True)
    net = nn.Sequential(nn.Linear(20, 32), nn.GELU(), nn.Linear(32, 3))
    optimiser = torch.optim.AdamW(net.parameters(), lr=0.01)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 21)
    with sgdref.watch(net, optimiser, lambda net, a, y: F.cross_entropy(net(a), y)) as watch:
        for _epoch in range(3):
            for a, y in watch(loader):
                optimiser.zero_grad()
                F.cross_entropy(net(a), y).backward()
                optimiser.step()
                scheduler.step()
