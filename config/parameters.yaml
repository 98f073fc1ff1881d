# Every parameter with its default, from scripts/write_parameters.py. Copy what you change
# into a file of your own and pass that as params:=FILE. [""] is an empty list.
/**:
  ros__parameters:
    compute:
      # A torch device; `auto` is CUDA where there is one.
      device: "auto"
    camera:
      # `sim`, or `zed` for the ZED SDK.
      source: "sim"
      # The name of the images' optical frame.
      frame: "zed_left_camera_optical_frame"
    zed:
      # The camera's serial number; 0 for the first that is found.
      serial: 0
      # A recording to play, in place of a camera.
      svo: ""
      # The SDK's name for it. A ZED Mini has VGA, HD720, HD1080 and HD2K.
      resolution: "HD720"
      # Frames a second.
      fps: 30
      # The SDK's name for it. The first use of a neural mode optimises it, for some minutes.
      depth_mode: "NEURAL"
    hand_eye:
      # From `se3flow calibrate`. The pose node publishes it, and takes its errors for `fusion`'s.
      # Without one, the transform has to be on /tf.
      file: ""
    mask:
      # Prompts for the first image, as `NAME=X,Y` or `NAME=LEFT,TOP,RIGHT,BOTTOM`.
      prompts: [""]
      # Whether SAM2 goes on masking a prompted object in every image that it can keep up with. It
      # always does for a category, and when `estimate.selection` is not `belief`.
      follow: false
    sam2:
      # A hub name or a folder.
      model: "facebook/sam2.1-hiera-tiny"
      # Pixels along SAM2's input, which shows a window around the object; a multiple of 64.
      size: 512
      # Recent frames that the tracker attends to, beside the prompted one.
      memory: 3
    pose:
      # Prepared objects, as `NAME=FOLDER`, or as `FOLDER` to take the folder's name.
      objects: [""]
      # The frame of the published poses; the image's own if empty.
      output_frame: ""
      # A hub name or a folder.
      dinov2: "facebook/dinov2-small"
    estimate:
      # Poses that the flow samples and the belief reports.
      hypotheses: 50
      # Euler steps of the flow.
      steps: 5
      # `flow`, `search`, or `auto`: the flow if there is one, and search when that is not enough.
      sampler: "auto"
      # `belief` refines and weighs; `none`, `cluster`, `chamfer` and `sdf` choose among samples.
      # A category has no mesh to refine on, and `belief` clusters its samples.
      selection: "belief"
      # The share of samples that `chamfer` and `sdf` keep.
      chamfer_share: 0.2
    track:
      # Seconds that an object may be hidden before it counts as lost.
      patience: 2.0
    fusion:
      # Metres by which the camera's calibrated position may be off.
      hand_eye_error: 0.003
      # The same for its direction.
      hand_eye_error_deg: 0.5
      # The share by which all depths may be off.
      depth_scale_error: 0.006
    cell:
      # Metres from the arm's base up to the table.
      table_height: 0.0
      # `panda` or `fr3`, whose joints have other limits.
      robot: "panda"
      # The lowest corner of a box in the base frame, which no part of the arm, the hand or the
      # camera leaves.
      workspace_low: [-0.4, -0.75, -1.0]
      # Its highest corner.
      workspace_high: [0.95, 0.75, 1.2]
      # Metres around an object within which space that the camera has not seen is kept out of.
      unseen_reach: 0.12
    view:
      # Metres from the camera to the nearest part of the object; the ZED Mini blurs below 0.28.
      standoff: 0.28
      # Candidates on each ring of the sphere.
      azimuths: 12
      # The rings, above the horizontal. Lower ones bring the hand near what it has not seen.
      elevations_deg: [35.0, 50.0, 65.0, 80.0]
      # A view helps if it takes the square of this off the trace.
      least_gain_deg: 4.0
      # A radian of joint motion costs as much as the square of this in the trace.
      travel_cost_deg: 1.5
    grasp:
      # Grasps drawn from the averaged field.
      samples: 384
      # Runge-Kutta steps.
      steps: 5
      # Weight of the conditioned field against the unconditioned one.
      guidance: 2.0
      # Whether pinches that are sampled on the mesh compete with the flow's grasps.
      pinches: true
      # The steepest approach that is allowed; lower it to take an object from the side.
      steepest_deg: 90.0
      # Reachable grasps in the answer, at most.
      returned: 5
    arm:
      # `sim`, or `franky` for a real robot.
      driver: "sim"
      # Whether goals are taken before `arm/enable` is called. Only a simulated arm may.
      enabled: false
      # Whether a real arm can be reached from other machines. Anybody in its ROS domain can then
      # enable and move it.
      remote: false
      # Seconds that a goal waits for a belief to settle, or for a planner.
      timeout: 30.0
      # Seconds without any new belief after which a goal is refused.
      stale: 5.0
    franka:
      # The robot's FCI address. It has no default.
      address: ""
      # The share of each joint's top speed, acceleration and jerk that is used.
      dynamics: 0.1
      # Kilograms of the camera and its bracket, unless Desk's end effector includes them.
      payload: 0.12
      # Newtons at the hand that trip the robot's reflex.
      collision_force: 30.0
      # The same at a joint, in newton metres.
      collision_torque: 20.0
      # Whether a real-time kernel is required. Turn it off only for a simulated robot.
      realtime: true
    pick:
      # Radians a second that no joint exceeds; the approach and the lift take half of it.
      speed: 1.0
      # Newtons of grip.
      force: 40.0
      # The grip for particular objects, as `NAME=NEWTONS`.
      forces: [""]
      # Metres that the hand rises; the object may sag a little in the fingers.
      lift: 0.16
      # Seconds that the object is held before the grasp counts as good.
      hold: 2.5
      # A grasp with this chance is taken at once, with no further view.
      sure: 0.95
      # Further views that one grasp may take.
      most_views: 3
      # Grasps with a lower chance are refused, even when no view helps.
      least_chance: 0.7
    sim:
      # Decides where the mug and the arm start, and how noisy the camera is.
      seed: 0
      # Frames a second from the camera. Without a GPU each takes about a tenth of a second.
      frame_rate: 3.0
      # Seconds by which the camera's stamps are late.
      latency: 0.0
      # Whether the calibration board lies on the table, in place of the mug.
      board: false
