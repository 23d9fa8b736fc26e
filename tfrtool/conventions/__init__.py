"""What keys and folders mean to other tools: pictures, boxes, labels and TFDS folders."""
