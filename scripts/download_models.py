"""Fetch the pretrained models into the Hugging Face cache, so that nothing later waits."""

import sys

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.networks import DINOV2, SAM2, model_folder

for name in (DINOV2, SAM2):
    print(f"Model {name}", flush=True)
    try:
        model_folder(name)
    except Se3FlowError as error:
        print(error, file=sys.stderr)
