# How a service call or an action ended.
uint8 OK=0
uint8 BAD_INPUT=1      # The request is wrong; the message says how.
uint8 NOT_FOUND=2      # The camera does not see the object.
uint8 NOT_READY=3      # An image, the calibration or another node is missing, or stale.
uint8 DISABLED=4       # Call arm/enable first.
uint8 BUSY=5           # Another goal is running, or the hand is full.
uint8 UNREACHABLE=6    # No path clears the table and the objects inside the workspace.
uint8 NO_VIEW_HELPS=7  # Looking again would not narrow the belief.
uint8 NO_GRASP=8       # No grasp is likely enough.
uint8 EMPTY_HAND=9     # The hand closed on nothing, or the object slipped.
uint8 CANCELLED=10
uint8 FAULT=11         # The arm collided or lost its connection, or a node failed.
uint8 TOO_WIDE=12      # No part of the object fits the hand.
uint8 UNSEEN=13        # The grasps pass through space that the camera has not seen.

uint8 code
string message
