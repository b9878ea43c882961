"""Train a Keras model, with scalars for TensorBoard, and export it as a SavedModel."""

import argparse

import tensorflow as tf

from workloads import plane

EPOCHS = 10


def main(model_folder: str, log_folder: str) -> None:
    print("TensorFlow", tf.__version__)
    model = tf.keras.Sequential(
        [tf.keras.Input([len(plane.SLOPES)]), tf.keras.layers.Dense(1, kernel_initializer="zeros")]
    )
    model.compile(tf.keras.optimizers.SGD(0.05), loss="mse")
    scalars = tf.keras.callbacks.TensorBoard(log_folder, write_graph=False)
    model.fit(*plane.sample(256, seed=0), batch_size=32, epochs=EPOCHS, callbacks=[scalars], verbose=2)
    model.export(model_folder)
    print(f"exported after {EPOCHS} epochs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_folder")
    parser.add_argument("log_folder")
    main(**vars(parser.parse_args()))
