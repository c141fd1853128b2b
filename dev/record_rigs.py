"""Records in a model file the rigs that it was trained with, as `mambamap train` does. The weights stay as they are.

python -m dev.record_rigs MODEL.safetensors DATASET...
"""

import sys
from pathlib import Path

from mambamap_ros.model.files.model_file import load_model, save_model
from mambamap_ros.sources.datasets import open_dataset
from mambamap_ros.training.rigs import rigs_of_run

if __name__ == "__main__":
    model, *datasets = map(Path, sys.argv[1:])
    network = load_model(model)
    network.rigs = rigs_of_run(scene for root in datasets for scene in open_dataset(root))
    save_model(network, model)
    print(network.rigs)
