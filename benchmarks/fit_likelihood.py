"""Fit the likelihood's weights and the test of presence, on scenes rendered with --tuning.

python benchmarks/fit_likelihood.py SCENES OBJECTS

Prints the constants of belief/likelihood.py and belief/presence.py. The candidates depend on
those constants, so run it again after a large change.
"""

import argparse
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from absent import trials
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from se3flow_ros.adapters.bop import Dataset
from se3flow_ros.belief import likelihood, presence
from se3flow_ros.belief.evidence import gather_evidence
from se3flow_ros.errors import NotFound
from se3flow_ros.evaluation.metrics import Shape
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.pipeline.perceive import EstimateConfig, Estimator
from se3flow_ros.sensing.observation import observe


@torch.no_grad()
def look(estimator, frame, mask):
    model, generator = estimator.model, torch.Generator().manual_seed(0)
    evidence = gather_evidence(observe(frame, mask, model.diameter), model.diameter, generator)
    return model, estimator.candidates(evidence, generator), evidence


def minimise(loss, start):
    values = start.double().requires_grad_()
    optimiser = torch.optim.LBFGS([values], max_iter=500, line_search_fn="strong_wolfe")

    def step():
        optimiser.zero_grad()
        value = loss(values)
        value.backward()
        return value

    optimiser.step(step)
    return values.detach()


def fit_weights(cases):
    """The weights that put the most mass near the true rotations."""
    terms, volumes, angles, sizes = (
        pad_sequence(column, True, 1e3) for column in zip(*cases, strict=True)
    )
    volumes = volumes.masked_fill(angles == 1e3, -1e9)
    nearness = (
        0.8 * torch.exp(-((angles / 4) ** 2) / 2) + 0.2 * torch.exp(-((angles / 7) ** 2) / 2) + 1e-4
    ).log()
    start = torch.tensor([*likelihood.WEIGHTS, likelihood.HALF_VIEW]).log()

    def loss(logs):
        weights, half = logs[:-1].exp(), logs[-1].exp()
        masses = torch.log_softmax(volumes - sizes / (sizes + half) * (terms.double() @ weights), 1)
        return (logs - start).square().sum() / 2 - (masses + nearness).logsumexp(1).sum()

    return minimise(loss, start).exp()


def fit_presence(signs, labels):
    def loss(weights):
        misfit = F.binary_cross_entropy_with_logits(
            signs.double() @ weights, labels, reduction="sum"
        )
        return misfit + 0.01 * weights[1:].square().sum()

    return minimise(loss, torch.zeros(signs.shape[1]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("objects", type=Path, help="as `se3flow evaluate --objects` fills it")
    args = parser.parse_args()
    dataset, dino = Dataset(args.scenes), Dinov2(torch.device("cpu"))
    numbers = sorted({one.number for image in dataset.images() for one in image.instances})
    config = EstimateConfig(sampler="search")
    estimators = {n: Estimator(args.objects / f"obj_{n:06d}", dino, config) for n in numbers}

    cases, present, absent = [], [], []
    for image in tqdm(dataset.images(), "present", mininterval=10):
        frame = image.frame()
        for instance in image.instances:
            with suppress(NotFound):
                model, found, seen = look(estimators[instance.number], frame, image.mask(instance))
                shape = Shape(
                    np.zeros((1, 3)),
                    np.array(model.centre),
                    model.diameter,
                    dataset.symmetry(instance.number),
                )
                angles = torch.tensor(
                    np.degrees(shape.errors(model.in_mesh_frame(found.poses), instance.truth)[0])
                )
                volumes = found.log_volumes(model) + found.fit.log_prior
                cases.append((found.fit.terms, volumes, angles, torch.tensor([seen.measurements])))
                present.append(presence.signs(model, found, seen))
    for _, number, frame, mask in tqdm(trials(dataset, numbers, every=2), "absent", mininterval=10):
        with suppress(NotFound):
            absent.append(presence.signs(*look(estimators[number], frame, mask)))

    signs = torch.stack(present + absent)
    labels = (torch.arange(len(signs)) < len(present)).double()
    fitted = {
        "WEIGHTS, HALF_VIEW": fit_weights(cases),
        "WITH_COLOUR": fit_presence(signs, labels),
        "WITHOUT_COLOUR": fit_presence(signs[:, : presence.SHAPE_SIGNS], labels),
    }
    print(f"{len(present)} present and {len(absent)} absent")
    for name, values in fitted.items():
        print(name, "=", tuple(round(value, 1) for value in values.tolist()))


if __name__ == "__main__":
    main()
