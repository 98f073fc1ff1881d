# The simulator's true state, for the simulated camera and for scoring. No estimator reads it.
std_msgs/Header header
float64 time    # Seconds of physics.
float64[] qpos  # MuJoCo's positions.
