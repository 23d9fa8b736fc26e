#!/bin/sh
# Fuzz the C kernel under ASan and UBSan, then compare it with its twin on what was found.
# Usage: fuzz/run.sh [SECONDS]. Needs clang with libFuzzer. Findings go to build/fuzz/findings.
set -eu
cd "$(dirname "$0")/.."

seconds=${1:-900}
python=${PYTHON:-.venv/bin/python}
kernel=tfrtool/kernel/c
out=build/fuzz

mkdir -p $out/findings
"${CLANG:-clang}" -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    -I$kernel -o $out/kernel_fuzzer fuzz/kernel_fuzzer.c $(ls $kernel/*.c | grep -v -e /module.c -e /bind)
"$python" -m fuzz.seeds $out/corpus
$out/kernel_fuzzer $out/corpus -max_total_time="$seconds" -max_len=4096 -timeout=60 \
    -print_final_stats=1 -artifact_prefix=$out/findings/
"$python" -m fuzz.compare $out/corpus
