# A connected group of hypotheses. A hidden handle's arc of yaws is one mode.
geometry_msgs/PoseWithCovariance pose
float64 mass
