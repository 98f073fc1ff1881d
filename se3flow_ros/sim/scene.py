"""The MuJoCo model of the cell: a Panda on a table, its wrist camera and objects."""

from collections.abc import Sequence

import mujoco
import numpy as np

from se3flow_ros.frames.poses import to_quaternion
from se3flow_ros.robot import panda
from se3flow_ros.sim.things import Thing

IMAGE_SIZE = (720, 1280)
FOCAL_LENGTH = 700.0
"""The ZED Mini at 720p, in pixels."""
CONTACT_GROUP = 3
"""Shapes in this group collide but are not drawn."""

_STIFFNESS = (4500, 4500, 3500, 3500, 2000, 2000, 2000)
_TORQUE_LIMITS = (87, 87, 87, 87, 12, 12, 12)


def build_model(things: Sequence[Thing], T_tcp_camera: np.ndarray) -> mujoco.MjModel:
    """`qpos` is the arm (7), the fingers (2) and each thing's free joint (7)."""
    spec = panda.panda_spec()
    for name, kp, limit in zip(panda.ARM_JOINTS, _STIFFNESS, _TORQUE_LIMITS, strict=True):
        add_servo(spec, name, kp, kp / 20, limit)
    set_up_hand(spec, force=20.0)
    _add_room(spec)
    _add_cameras(spec, T_tcp_camera)
    for number, thing in enumerate(things):
        add_thing(spec, f"thing{number}", thing)
    return spec.compile()


def add_servo(spec: mujoco.MjSpec, joint: str, kp: float, kv: float, limit: float) -> None:
    """A position servo with a limit on its force."""
    spec.joint(joint).armature = 0.2
    servo = spec.add_actuator(trntype=mujoco.mjtTrn.mjTRN_JOINT, target=joint)
    servo.set_to_position(kp=kp, kv=kv)
    servo.forcerange = [-limit, limit]


def set_up_hand(spec: mujoco.MjSpec, force: float, prefix: str = "") -> None:
    """The fingers' servos and friction, and contacts that suit them. Call it before `add_thing`."""
    # With stock contacts a thin rim creeps out of the fingers.
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.impratio, spec.option.noslip_iterations = 10, 3
    for body in spec.bodies:
        body.gravcomp = 1.0
    for joint in panda.FINGER_JOINTS:
        add_servo(spec, prefix + joint, 8000, 100, force)
    # One motor drives both fingers.
    for equality in spec.equalities:
        spec.delete(equality)
    coupling = spec.add_equality(
        type=mujoco.mjtEq.mjEQ_JOINT,
        name1=prefix + panda.FINGER_JOINTS[0],
        name2=prefix + panda.FINGER_JOINTS[1],
        solref=[0.005, 1],
    )
    coupling.data[:5] = [0, 1, 0, 0, 0]
    for name in panda.FINGERS:
        for geom in spec.body(prefix + name).geoms:
            geom.rgba, geom.priority, geom.condim = [0.25, 0.25, 0.25, 1], 1, 4
            geom.friction, geom.solref = [0.9, 0.005, 0.0001], [0.005, 1]
            geom.solimp = [0.95, 0.99, 0.001, 0.5, 2]


def add_thing(spec: mujoco.MjSpec, name: str, thing: Thing) -> None:
    """A free body, with its mass spread over its surface."""
    kind, points = mujoco.mjtGeom.mjGEOM_MESH, thing.points
    spread = np.cov(points.T)
    inertia = thing.mass * (spread.trace() * np.eye(3) - spread)
    body = spec.worldbody.add_body(
        name=name,
        mass=thing.mass,
        ipos=points.mean(0),
        fullinertia=inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]],
        explicitinertial=True,
    )
    body.add_freejoint()
    for number, part in enumerate(thing.parts):
        spec.add_mesh(name=f"{name}.{number}", uservert=part.flatten())
        # A little rolling friction lets a can come to rest.
        body.add_geom(
            type=kind,
            meshname=f"{name}.{number}",
            group=CONTACT_GROUP,
            condim=6,
            friction=[0.6, 0.002, 0.0005],
        )
    if skin := thing.skin:
        triangles, uv, image = skin.triangles, skin.uv, skin.texture
        corners = np.arange(triangles.size // 3)
        spec.add_mesh(
            name=name,
            uservert=triangles.flatten(),
            usertexcoord=uv.flatten(),
            userface=corners,
            userfacetexcoord=corners,
            inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
        )
        texture = spec.add_texture(
            name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, width=len(image), height=len(image)
        )
        texture.data = image.tobytes()
        spec.add_material(name=name, specular=0.2).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = (
            name
        )
        body.add_geom(type=kind, meshname=name, material=name, contype=0, conaffinity=0)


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
        friction=[0.6, 0.002, 0.0005],
    )
    spec.worldbody.add_light(
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        dir=[0.3, 0.4, -1],
        diffuse=[0.5] * 3,
        pos=[0.1, -0.4, 1.2],
    )
    spec.visual.headlight.ambient, spec.visual.headlight.diffuse = [0.3] * 3, [0.4] * 3


def _add_cameras(spec: mujoco.MjSpec, T_tcp_camera: np.ndarray) -> None:
    height, width = IMAGE_SIZE
    spec.visual.global_.offheight, spec.visual.global_.offwidth = height, width
    spec.visual.quality.offsamples = 0
    spec.stat.extent, spec.visual.map.znear, spec.visual.map.zfar = 1.0, 0.02, 10.0
    # MuJoCo's cameras look along -z with y up.
    position, xyzw = to_quaternion(T_tcp_camera @ np.diag([1, -1, -1, 1]))
    fovy = np.degrees(2 * np.arctan(height / 2 / FOCAL_LENGTH))
    spec.body(panda.TCP_FRAME).add_camera(
        name="wrist", pos=position, quat=np.roll(xyzw, 1), fovy=fovy
    )
    spec.worldbody.add_camera(
        name="room", pos=[1.2, -0.95, 0.6], xyaxes=[0.77, 0.64, 0, -0.15, 0.18, 0.97], fovy=42
    )
