from tfrtool.decoders.raw import decode_raw as decode_raw
