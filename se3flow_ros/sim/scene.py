"""The MuJoCo model of the cell: a Panda on a table, its wrist camera and the demo mug."""

import mujoco
import numpy as np

from se3flow_ros.frames.poses import to_quaternion
from se3flow_ros.objects.mug import GLAZE, Mug
from se3flow_ros.robot import panda

IMAGE_SIZE = (720, 1280)
FOCAL_LENGTH = 700.0
"""The ZED Mini at 720p, in pixels."""
MUG_MASS = 0.25
CONTACT_GROUP = 3
"""Shapes in this group collide but are not drawn."""

_STIFFNESS = (4500, 4500, 3500, 3500, 2000, 2000, 2000)
_TORQUE_LIMITS = (87, 87, 87, 87, 12, 12, 12)


def build_model() -> mujoco.MjModel:
    """`qpos` is the arm (7), the fingers (2) and the mug's free joint (7)."""
    spec = panda.panda_spec()
    # With stock contacts a thin rim creeps out of the fingers.
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.impratio, spec.option.noslip_iterations = 10, 3
    _add_servos(spec)
    _add_room(spec)
    _add_cameras(spec)
    _add_mug(spec)
    return spec.compile()


def _add_servos(spec: mujoco.MjSpec) -> None:
    for body in spec.bodies:
        body.gravcomp = 1.0
    joints = (*panda.ARM_JOINTS, *panda.FINGER_JOINTS)
    gains = [(kp, kp / 20, limit) for kp, limit in zip(_STIFFNESS, _TORQUE_LIMITS, strict=True)]
    for name, (kp, kv, limit) in zip(joints, [*gains, *[(8000, 100, 20)] * 2], strict=True):
        spec.joint(name).armature = 0.2
        servo = spec.add_actuator(trntype=mujoco.mjtTrn.mjTRN_JOINT, target=name)
        servo.set_to_position(kp=kp, kv=kv)
        servo.forcerange = [-limit, limit]
    # One motor drives both fingers.
    for equality in spec.equalities:
        spec.delete(equality)
    coupling = spec.add_equality(
        type=mujoco.mjtEq.mjEQ_JOINT,
        name1=panda.FINGER_JOINTS[0],
        name2=panda.FINGER_JOINTS[1],
        solref=[0.005, 1],
    )
    coupling.data[:5] = [0, 1, 0, 0, 0]
    for name in panda.FINGERS:
        for geom in spec.body(name).geoms:
            geom.rgba, geom.priority, geom.condim = [0.25, 0.25, 0.25, 1], 1, 4
            geom.friction, geom.solref = [0.9, 0.005, 0.0001], [0.005, 1]
            geom.solimp = [0.95, 0.99, 0.001, 0.5, 2]


def _add_room(spec: mujoco.MjSpec) -> None:
    spec.add_texture(
        type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_GRADIENT,
        rgb1=[0.9, 0.9, 0.92],
        rgb2=[0.55, 0.55, 0.58],
        width=64,
        height=384,
    )
    spec.worldbody.add_geom(
        name="table",
        type=mujoco.mjtGeom.mjGEOM_BOX,
        size=[0.75, 0.9, 0.02],
        pos=[0.45, 0, -0.02],
        rgba=[0.76, 0.62, 0.45, 1],
    )
    spec.worldbody.add_light(
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        dir=[0.3, 0.4, -1],
        diffuse=[0.5] * 3,
        pos=[0.1, -0.4, 1.2],
    )
    spec.visual.headlight.ambient, spec.visual.headlight.diffuse = [0.3] * 3, [0.4] * 3


def _add_cameras(spec: mujoco.MjSpec) -> None:
    height, width = IMAGE_SIZE
    spec.visual.global_.offheight, spec.visual.global_.offwidth = height, width
    spec.visual.quality.offsamples = 0
    spec.stat.extent, spec.visual.map.znear, spec.visual.map.zfar = 1.0, 0.02, 10.0
    # MuJoCo's cameras look along -z with y up.
    position, xyzw = to_quaternion(panda.T_TCP_CAMERA @ np.diag([1, -1, -1, 1]))
    fovy = np.degrees(2 * np.arctan(height / 2 / FOCAL_LENGTH))
    spec.body(panda.TCP_FRAME).add_camera(
        name="wrist", pos=position, quat=np.roll(xyzw, 1), fovy=fovy
    )
    spec.worldbody.add_camera(
        name="room", pos=[1.2, -0.95, 0.6], xyaxes=[0.77, 0.64, 0, -0.15, 0.18, 0.97], fovy=42
    )


def _add_mug(spec: mujoco.MjSpec) -> None:
    mug, kind = Mug(), mujoco.mjtGeom.mjGEOM_MESH
    body = spec.worldbody.add_body(name="mug")
    body.add_freejoint()
    mesh = mug.mesh()
    spec.add_mesh(
        name="mug",
        uservert=mesh.triangles.flatten(),
        userface=np.arange(mesh.faces.size),
        inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
    )
    colour = [*np.divide(GLAZE, 255), 1]
    body.add_geom(type=kind, meshname="mug", rgba=colour, contype=0, conaffinity=0, mass=MUG_MASS)
    for number, part in enumerate(mug.convex_parts()):
        spec.add_mesh(name=f"part{number}", uservert=part.flatten())
        body.add_geom(
            type=kind,
            meshname=f"part{number}",
            group=CONTACT_GROUP,
            mass=0,
            friction=[0.6, 0.005, 0.0001],
        )
