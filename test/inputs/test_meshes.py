"""Mesh files as people have them give the clean mesh's result, or a refusal that names the file."""

import json

import numpy as np
import pytest
import trimesh
from PIL import Image

from se3flow_ros.cli.main import main
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.frames.poses import shift
from se3flow_ros.objects import mesh as meshes
from se3flow_ros.objects.mesh import read_mesh, surface_colours
from se3flow_ros.objects.mug import Mug
from support import errors

RED, BLUE = (200, 30, 30), (30, 30, 200)


def textured():
    """Red below and blue above."""
    mesh = trimesh.creation.icosphere(2, 0.05)
    image = Image.fromarray(np.array([[BLUE] * 8] * 4 + [[RED] * 8] * 4, np.uint8))
    uv = np.column_stack([np.full(len(mesh.vertices), 0.5), 0.5 + 9 * mesh.vertices[:, 2]])
    mesh.visual = trimesh.visual.TextureVisuals(uv, image=image)
    return mesh


def write_obj(folder, texture="label.png", named=None, diffuse="0.8 0.8 0.8", encoding="utf-8"):
    mesh = textured()
    mesh.visual.material.image.save(folder / texture)
    (folder / "tasse à café.mtl").write_text(
        f"newmtl paint\nKd {diffuse}\nmap_Kd {named or texture}\n", encoding
    )
    lines = ["mtllib tasse à café.mtl", *(f"v {x} {y} {z}" for x, y, z in mesh.vertices)]
    lines += [*(f"vt {u} {v}" for u, v in mesh.visual.uv), "usemtl paint"]
    lines += [f"f {a}/{a} {b}/{b} {c}/{c}" for a, b, c in mesh.faces + 1]
    (folder / "tasse à café.OBJ").write_text("\n".join(lines), encoding, newline="\r\n")
    return folder / "tasse à café.OBJ"


def write_ply(folder, texture="label.png"):
    mesh = textured()
    mesh.visual.material.image.save(folder / "label.png")
    data = mesh.export(file_type="ply", encoding="ascii")
    data = data.replace(
        b"element vertex", f"comment TextureFile {texture}\nelement vertex".encode()
    )
    (folder / "a.ply").write_bytes(data)
    return folder / "a.ply"


def exported(name, painted=False, **options):
    def write(folder):
        mesh = textured()
        if painted:
            mesh.visual = mesh.visual.to_color()
        mesh.export(folder / name, **options)
        return folder / name

    return write


def colours_at_the_poles(path):
    [part] = read_mesh(path, "m")
    heights = part.triangles_center[:, 2]
    faces = np.array([heights.argmin(), heights.argmax()])
    return 255 * surface_colours(part, faces, np.full((2, 3), 1 / 3))


@pytest.mark.parametrize(
    "write",
    [
        write_obj,
        lambda folder: write_obj(folder, "étiquette 1.PNG"),
        lambda folder: write_obj(folder, encoding="utf-8-sig"),
        lambda folder: write_obj(folder, named=r"C:\scans\label.png"),
        write_ply,
        exported("a.ply", painted=True),
        exported("a.ply", painted=True, encoding="ascii"),
        exported("a.obj", painted=True),
        exported("a.glb"),
        exported("a.glb", painted=True),
    ],
)
def test_colours_are_read_from_every_format(tmp_path, write):
    assert np.allclose(colours_at_the_poles(write(tmp_path)), [RED, BLUE], atol=3)


def grey_ply(folder):
    mesh = trimesh.creation.icosphere(2, 0.05)
    mesh.visual.vertex_colors = [192, 192, 192, 255]
    mesh.export(folder / "a.ply")
    return folder / "a.ply"


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: write_obj(folder, named="gone.png"),
        lambda folder: write_obj(folder, named="gone.png", diffuse="0.9 0.5 0.1"),
        lambda folder: write_ply(folder, "gone.png"),
        exported("a.stl"),
        grey_ply,
    ],
)
def test_a_missing_texture_or_a_placeholder_grey_is_no_colour(tmp_path, write):
    assert np.isnan(colours_at_the_poles(write(tmp_path))).all()


@pytest.mark.parametrize("share", [0, 0.3, 0.62, 0.85])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.obj", {}),
        ("a.ply", {}),
        ("a.ply", {"encoding": "ascii"}),
        ("a.stl", {}),
        ("a.stl", {"file_type": "stl_ascii"}),
        ("a.glb", {}),
        ("a.dae", {}),
    ],
)
def test_an_empty_or_cut_off_file_is_refused_by_name(tmp_path, name, options, share):
    Mug().mesh().export(path := tmp_path / name, **options)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(Se3FlowError, match=f"{name}.*cut off"):
        read_mesh(path, "m")


@pytest.mark.parametrize("name", ["a.obj", "a.ply", "a.stl", "a.glb"])
def test_too_many_faces_are_refused(tmp_path, monkeypatch, name):
    Mug().mesh().export(tmp_path / name)
    monkeypatch.setattr(meshes, "MOST_FACES", 100)
    with pytest.raises(Se3FlowError, match="too large"):
        read_mesh(tmp_path / name, "m")


def test_a_vertex_that_is_not_a_number_is_refused(tmp_path):
    mesh = Mug().mesh()
    mesh.vertices[5] = np.nan
    mesh.export(tmp_path / "a.ply")
    with pytest.raises(Se3FlowError, match="not finite"):
        read_mesh(tmp_path / "a.ply", "m")


def test_a_ragged_scan_with_a_far_origin_gives_the_same_pose(tmp_path, shown, capsys):
    """Two parts, holes, mixed winding, no shared vertices, no colour, centimetres, 5 m off."""
    rng, triangles = np.random.default_rng(0), Mug().mesh().subdivide().triangles
    triangles = triangles[rng.random(len(triangles)) > 0.05] + [3, -4, 0.2]
    triangles[::2] = triangles[::2, ::-1]
    parts = [
        trimesh.Trimesh(
            100 * half.reshape(-1, 3), np.arange(half.size // 3).reshape(-1, 3), process=False
        )
        for half in np.array_split(triangles, 2)
    ]
    trimesh.Scene(parts).export(path := tmp_path / "$x_$ <b>.glb")
    assert main(["onboard", str(path), "--units", "cm", "--out", str(tmp_path / "mug")]) == 0
    assert "poses come from shape" in capsys.readouterr().out
    files = [str(item) for pair in shown.save(tmp_path).items() for item in pair]
    assert main(["estimate", str(tmp_path / "mug"), *files, "--json"]) == 0
    pose = np.array(json.loads(capsys.readouterr().out)["pose"])
    angle, distance = errors(pose @ shift(3, -4, 0.2), shown.truth)
    assert angle < 5 and distance < 0.006
