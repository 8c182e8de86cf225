import torch


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.step = torch.nn.Linear(8, 8), 0

    def forward(self, x):
        x = self.layer(x)
        if x.max().item() > 1e6:  # breaks
            x = x / 2
        return x * (1 + self.step)  # guards


net = Net()
model, optimizer = torch.compile(net, backend="eager"), torch.optim.SGD(net.parameters(), 1e-4)
for step in range(9):
    net.step = step // 2
    model(torch.ones(4, 8)).sum().backward()
    optimizer.step()
