"""Sum a vector across the workers in TF_CONFIG. No worker can get the answer alone."""

import sys

import tensorflow as tf


def sum_across(strategy: tf.distribute.MultiWorkerMirroredStrategy) -> None:
    index, workers = strategy.cluster_resolver.task_id or 0, strategy.num_replicas_in_sync

    def add_own_share() -> tf.Tensor:
        # Each worker owns one decimal digit of the sum, which shows who was missed or counted twice.
        share = tf.constant([1, 2, 3], tf.int64) * 10**index
        return tf.distribute.get_replica_context().all_reduce(tf.distribute.ReduceOp.SUM, share)

    total = strategy.run(tf.function(add_own_share)).numpy().tolist()
    expected = [int(digit * workers) for digit in "123"]
    if total != expected:
        sys.exit(f"wrong sum: {total}, not {expected}")
    print(f"all-reduce over {workers} workers: {total}")


if __name__ == "__main__":
    print("TensorFlow", tf.__version__)
    sum_across(tf.distribute.MultiWorkerMirroredStrategy())
