"""All six nodes, with the simulated cell. The arm moves only when it is sent a goal."""

from se3flow_ros.nodes import graph, launching


def start(context):
    seed = context.launch_configurations["seed"]
    arguments = {
        "arm.driver": "sim",
        "camera.source": "sim",
        "sim.seed": int(seed) if seed else "",
        "sim.board": launching.flag(context, "board"),
    }
    return launching.nodes(context, graph.PIPELINE, graph.SIMULATION_FILES, arguments)


def generate_launch_description():
    return launching.describe(["seed", "board"], start)
