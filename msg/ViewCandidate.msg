geometry_msgs/PoseStamped pose  # Of the camera's optical frame.
float64 expected_trace          # Of the rotation covariance after this view, in rad^2.
float64 travel                  # Radians of joint motion to get there.
