from pathlib import Path

import tfrtool


def test_masks_in_a_bucket_give_the_local_bytes(bucket, workdir, sample_data):
    images, masks = (sample_data / "segmentation" / name for name in ("images", "masks"))
    for path in masks.iterdir():
        bucket.put(f"masks/{path.name}", path.read_bytes())
    tfrtool.create(images, "near", masks=masks)
    tfrtool.create(images, "far", masks=bucket / "masks")
    assert Path("far").read_bytes() == Path("near").read_bytes()
