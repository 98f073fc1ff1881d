# Every pose that an object may have. Poses are those of the mesh file's frame.
uint8 SEARCHING=0  # Not seen yet.
uint8 TRACKING=1   # Measured in this image.
uint8 LOST=2       # Seen before, but not in this image.
uint8 OCCLUDED=3   # Hidden behind something. The poses are predicted, and confidence falls.

std_msgs/Header header  # The image's stamp.
string object
uint8 state
string reason  # Why the object was not found.
bool settled   # False while the camera moves, or a new view has yet to be weighed.

# Filled when TRACKING or OCCLUDED.
geometry_msgs/Pose[] hypotheses  # The heaviest first.
float64[] weights                # They sum to 1.
Mode[] modes                     # The first holds the best pose.
float64 confidence               # That the best pose is within 10 degrees and 5 cm.
float64[2] blur                  # Radians and metres by which each hypothesis may be off.
geometry_msgs/Point[] corners    # Of the bounding box, in the mesh file's frame.
Symmetry symmetry                # Each pose stands for all of its equivalents.
