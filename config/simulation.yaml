# What the simulated cell changes in parameters.yaml.
/**:
  ros__parameters:
    pose:
      objects: [mug=demo_mug]
      output_frame: panda_link0
    arm:
      enabled: true
