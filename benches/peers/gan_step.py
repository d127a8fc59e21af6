"""One step of the ring GAN in eager PyTorch: a generator update, then five of the critic.

Both networks have two hidden layers of leaky ReLU and train with Adam on the Wasserstein loss, the
critic with a one-sided gradient penalty of weight 0.1. Batches and the penalty's points are given.
"""

import torch
import torch.nn.functional as F
from inputs import Inputs
from torch import Tensor
from worker import Entries
from workloads import Job


class Network:
    def __init__(self, name: str, inputs: Inputs) -> None:
        self.layers = []
        for layer in range(3):
            bias = torch.tensor(inputs[f"{name}-{layer}-bias"], requires_grad=True)
            kernel = torch.tensor(inputs[f"{name}-{layer}-kernel"].reshape(-1, len(bias)), requires_grad=True)
            self.layers.append((kernel, bias))
        self.parameters = [parameter for layer in self.layers for parameter in layer]
        # losskit adds epsilon before the bias correction, as TensorFlow does; one this small hides that.
        self.optimizer = torch.optim.Adam(self.parameters, 1e-3, (0.5, 0.9), eps=1e-12, fused=True)

    def __call__(self, x: Tensor) -> Tensor:
        *hidden, (kernel, bias) = self.layers
        for hidden_kernel, hidden_bias in hidden:
            x = F.leaky_relu_(torch.addmm(hidden_bias, x, hidden_kernel), 0.2)
        return torch.addmm(bias, x, kernel)

    def minimize(self, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        loss.backward(inputs=self.parameters)
        self.optimizer.step()


class Step:
    def __init__(self, job: Job, inputs: Inputs) -> None:
        self.generator, self.critic = Network("generator", inputs), Network("critic", inputs)
        self.real = torch.tensor(inputs["real"]).reshape(-1, job.rows, 2)
        self.noise = torch.tensor(inputs["noise"]).reshape(len(self.real), job.rows, -1)
        self.alphas = torch.tensor(inputs["alphas"])[:, None]

    def critic_loss(self, real: Tensor, noise: Tensor) -> Tensor:
        with torch.no_grad():
            generated = self.generator(noise)
        real_scores, generated_scores = self.critic(torch.cat([real, generated])).chunk(2)
        between = torch.lerp(real, generated, self.alphas).requires_grad_()
        (slopes,) = torch.autograd.grad(self.critic(between).sum(), between, create_graph=True)
        penalty = (slopes.norm(dim=1) - 1).relu().square().mean()
        return (generated_scores - real_scores).mean() + 0.1 * penalty

    def __call__(self) -> Tensor:
        """Returns the critic's last loss."""
        self.generator.minimize(-self.critic(self.generator(self.noise[0])).mean())
        for real, noise in zip(self.real[1:], self.noise[1:], strict=True):
            loss = self.critic_loss(real, noise)
            self.critic.minimize(loss)
        return loss.detach()

    @torch.no_grad()
    def probe(self) -> Tensor:
        """What both networks now compute. The loss leaves the scores' mean free, so it is removed."""
        generated = self.generator(self.noise[0])
        scores = self.critic(generated).ravel()
        return torch.cat([generated.ravel(), scores - scores.mean()])


def enter(job: Job, inputs: Inputs) -> Entries:
    return {"torch": Step(job, inputs)}
