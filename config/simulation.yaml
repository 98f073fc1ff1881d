# What the simulated cell changes in parameters.yaml.
/**:
  ros__parameters:
    pose:
      objects: [mug=demo_mug]
      output_frame: panda_link0
    mask:
      # A click on the middle of the first image.
      prompts: ["mug=640,360"]
    arm:
      enabled: true
