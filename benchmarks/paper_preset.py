"""Whether the `paper` preset can learn: fit it to 200 fixed views, and score it on the same ones.

python benchmarks/paper_preset.py OBJECT [--minutes N]
"""

import argparse
from pathlib import Path

import torch

from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.flow.sampler import sample_poses
from se3flow_ros.geometry import rotations
from se3flow_ros.networks import choose_device
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.examples import ExamplePool, Examples
from se3flow_ros.training.fitting import fit
from se3flow_ros.training.objective import flow_loss, in_diameters
from se3flow_ros.training.pose_flow import new_flow
from se3flow_ros.training.presets import PRESETS
from se3flow_ros.training.views import render_views

VIEWS = 200

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("object", type=Path)
parser.add_argument("--minutes", type=float, default=22.0)
args = parser.parse_args()
device, preset = choose_device(), PRESETS["paper"]
model, dino = PreparedObject.load(args.object, device), Dinov2(device)
draws = Draws(torch.Generator(device).manual_seed(0))
pool, flow = ExamplePool(), new_flow(preset.flow, [model], seed=0)
while pool.added < VIEWS:
    views = render_views(model, preset.view_size, 20, draws)
    pool.add(Examples.of(views, dino, preset.flow, model.diameter, draws))


def loss():
    batch = pool[draws.index(VIEWS, preset.views_per_step)]
    return flow_loss(flow, batch, in_diameters(model), preset.paths_per_view, draws)


steps, angles, distances = fit(flow, loss, args.minutes, preset.learning_rate), [], []
for rows in torch.arange(VIEWS, device=device).split(20):
    truth, encoding = pool[rows].truth, flow.encode(pool[rows].condition)
    samples = sample_poses(flow, encoding, 50, 5, draws.generator)
    angles.append(rotations.log(truth.R[:, None].mT @ samples.R).norm(dim=-1).rad2deg())
    distances.append((samples.p - truth.p[:, None]).norm(dim=-1) * model.diameter)
angle, distance = torch.cat(angles), torch.cat(distances)
print(
    f"{steps} steps; of {angle.numel()} raw samples on {VIEWS} views, "
    f"{((angle < 10) & (distance < 0.05)).float().mean():.1%} are within 10° and 5 cm; "
    f"medians {angle.median():.1f}° and {1000 * distance.median():.1f} mm"
)
