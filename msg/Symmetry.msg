# The turns that leave an object looking the same, in the mesh file's frame.
string description
geometry_msgs/Quaternion[] turns  # The identity first.
geometry_msgs/Vector3[] axes      # Any turn about these is free: none, one, or three for a ball.
geometry_msgs/Point pivot         # All turns are about this point.
