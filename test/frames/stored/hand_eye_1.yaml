# Hand-eye calibration: T_parent_child row by row, in metres.
version: 1
parent: panda_hand_tcp
child: zed_left_camera_optical_frame
matrix:
- [0.0, -1.0, 0.0, 0.06]
- [1.0, 0.0, 0.0, -0.0315]
- [0.0, 0.0, 1.0, -0.0594]
- [0.0, 0.0, 0.0, 1.0]
error: 0.001
error_deg: 1.0
latency: 0.07
