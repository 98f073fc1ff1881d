"""`se3flow calibrate`: where the camera sits on the hand."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.frames.hand_eye import HandEye
from se3flow_ros.pipeline.calibrate import Calibrator
from se3flow_ros.sensing.board import Board


def run(args: Namespace, say: Callable[[str], None]) -> dict[str, Any]:
    """Save the board for printing, or calibrate the running cell."""
    given = {field.name: getattr(args, field.name) for field in fields(Board)}
    board = Board(**{name: value for name, value in given.items() if value is not None})
    if args.print:
        board.save(args.print)
        say(f"Print {args.print} and fix it to something flat. Its scale does not matter.")
        return {"board": str(args.print)}
    if args.out.exists():
        try:
            HandEye.load(args.out)
        except Se3FlowError as error:
            raise Se3FlowError(f"{error} It is not replaced; choose another --out.") from error
    try:
        from se3flow_ros.nodes.station import RemoteStation
        from se3flow_ros.nodes.visitor import visiting
    except ImportError as error:
        raise Se3FlowError(
            f"Calibration needs ROS ({error}). Source the workspace's install/local_setup.bash."
        ) from error

    with visiting(lambda: RemoteStation([args.color_topic, None, args.info_topic])) as station:
        calibrator = Calibrator(station, board, say)
        (calibrator.follow if args.guided else calibrator.drive)()
        found = calibrator.result()
        record = station.record(found)
    if args.out.exists():
        HandEye.load(args.out).save(earlier := args.out.with_suffix(".previous" + args.out.suffix))
        say(f"The earlier calibration is kept as {earlier}.")
    record.save(args.out)
    delay = "unknown" if found.latency is None else f"{1000 * found.latency:.0f} ms"
    say(
        f"From {found.views} views, the camera is at {found.T_tcp_camera[:3, 3].round(4).tolist()} "
        f"in {record.parent}, within {1000 * found.error:.1f} mm and {found.error_deg:.2f}°.\n"
        f"Residual: {found.residual_px:.2f} pixels. Latency: {delay}. "
        f"A square measures {1000 * found.square:.2f} mm.\n"
        f"Launch with calibration:={args.out.resolve()}"
    )
    return {**vars(found), "T_tcp_camera": found.T_tcp_camera.tolist(), "file": str(args.out)}
