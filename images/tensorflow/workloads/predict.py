"""Load the SavedModel that `export` wrote, and ask it about points that it has not seen."""

import argparse
import sys

import numpy as np
import tensorflow as tf

from workloads import plane

POINTS = 100
TOLERANCE = 0.05


def main(model_folder: str) -> None:
    print("TensorFlow", tf.__version__)
    model = tf.saved_model.load(model_folder)
    positions, heights = plane.sample(POINTS, seed=1)
    (predictions,) = model.signatures["serving_default"](tf.constant(positions)).values()
    right = np.isclose(predictions, heights, atol=TOLERANCE).sum()
    if right != POINTS:
        sys.exit(f"only {right} of {POINTS} predictions are within {TOLERANCE} of the truth")
    print(f"all {POINTS} predictions are correct")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_folder")
    main(parser.parse_args().model_folder)
