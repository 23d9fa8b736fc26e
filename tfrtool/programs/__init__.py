"""Short programs that read a dataset, in tf.data or in tfrtool: `inspect --code`."""
