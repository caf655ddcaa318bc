import sgdref
import torch
from torch import nn
from torch.nn import functional as F


class Model(nn.Module):
    def __init__(self, tokens=17, length=8, width=32):
        super().__init__()
        self.embed, self.place = nn.Embedding(tokens, width), nn.Parameter(torch.zeros(length, width))
        self.norm, self.qkv, self.out = (
            nn.LayerNorm(width),
            nn.Linear(width, 3 * width, False),
            nn.Linear(width, width),
        )
        self.head = nn.Linear(width, tokens, False)
        self.head.weight = self.embed.weight
        nn.init.normal_(self.embed.weight, std=0.2)

    def forward(self, tokens):
        h = self.embed(tokens) + self.place
        B, T, C = h.shape
        q, k, v = (z.view(B, T, 4, C // 4).transpose(1, 2) for z in self.qkv(self.norm(h)).split(C, dim=2))
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.head(h + self.out(mixed.transpose(1, 2).reshape(B, T, C)))


def loss(net, text):
    return F.cross_entropy(net(text[:, :-1]).flatten(0, 1), text[:, 1:].flatten())


def test_my_attention():
    net = Model()
    optimiser = torch.optim.AdamW(net.parameters(), lr=3e-3)
    with sgdref.watch(net, optimiser, loss, update={"clip": 1.0}) as watch:
        for text in watch(torch.randint(17, (10, 8, 9))):
            with torch.autocast("cpu", torch.bfloat16):
                value = loss(net, text)
            value.backward()
            nn.utils.clip_grad_norm_(net.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
