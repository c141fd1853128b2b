# This recipe made models/small.safetensors. models/README.md has the commands that render its drives.
extends: small
start_from: small-generated
more_data: [{root: data/nuscenes, scenes: [scene-0916], moved_copies: 24}]
validation: null
