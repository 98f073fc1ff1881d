geometry_msgs/PoseStamped pose      # Of panda_hand_tcp, where the hand closes.
geometry_msgs/PoseStamped pregrasp  # Where the straight approach starts.
float64 width                       # Expected metres between the pads.
float64 chance                      # The belief's mass under which the grasp holds.
