geometry_msgs/PoseStamped pose      # Of panda_hand_tcp, where the hand closes.
geometry_msgs/PoseStamped pregrasp  # Where the straight approach starts.
float64 width                       # Expected metres between the pads.
float64 chance                      # That it lifts the object, over all that the belief allows.
string source                       # "flow", or "mesh" for a pinch sampled on the mesh.
