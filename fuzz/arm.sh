#!/bin/sh
# Check the kernel's ARM code on another CPU. Needs gcc-aarch64-linux-gnu and qemu-user.
set -eu
cd "$(dirname "$0")/.."

kernel=tfrtool/kernel/c
mkdir -p build/fuzz
aarch64-linux-gnu-gcc -static -O3 -ffp-contract=off -Wall -Wextra -Werror -I$kernel \
    -o build/fuzz/paths_agree fuzz/paths_agree.c $(ls $kernel/*.c | grep -v -e /module.c -e /bind)
qemu-aarch64 build/fuzz/paths_agree
