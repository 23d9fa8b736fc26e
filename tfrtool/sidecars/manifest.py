"""The manifest that `validate --manifest` checks files against."""

import hashlib

from tfrtool import storage
from tfrtool.checks.manifest import ManifestEntry, encode_manifest
from tfrtool.errors import UsageError
from tfrtool.records.inputs import Inputs
from tfrtool.records.output import Output, write_file
from tfrtool.records.reader import FileReader
from tfrtool.records.scan import scan_files
from tfrtool.sidecars.formats import Indexed, IndexOptions


def write(inputs: Inputs, options: IndexOptions) -> Indexed:
    output, force = options.output, options.force
    if output is None:
        folders = [storage.split(path)[0] for path in inputs.paths]
        if len({storage.identity(folder or ".") for folder in set(folders)}) > 1:
            raise UsageError("the files lie in several folders", hint="Place the manifest with -o.")
        output = storage.join(folders[0], "manifest.json")
    Output(output, force=force, inputs=inputs.paths, sharded=False)  # refuse before the work
    if storage.STANDARD_STREAM in inputs.paths:
        raise UsageError("a manifest lists files, and standard input has no name")
    jobs, executor, progress = options.jobs, options.executor, options.progress
    results = list(scan_files(inputs, _digest, jobs=jobs, executor=executor, progress=progress))
    entries = [ManifestEntry(r.path, r.records, r.stored_size, r.value) for r in results]
    with write_file(output, force=force, inputs=inputs.paths) as stream:
        stream.write(encode_manifest(entries))
    return Indexed("manifest", [result.file for result in results], [output])


def _digest(reader: FileReader) -> str:
    digest = hashlib.sha256()
    reader.stream.observer = digest.update
    for _ in reader.blocks():
        pass
    return digest.hexdigest()
