"""The manifest that `validate --manifest` checks files against."""

from tfrtool import storage
from tfrtool.checks.manifest import build_manifest
from tfrtool.errors import UsageError
from tfrtool.records.inputs import Inputs
from tfrtool.records.output import Output
from tfrtool.sidecars.formats import Indexed, IndexOptions


def write(inputs: Inputs, options: IndexOptions) -> Indexed:
    output, force = options.output, options.force
    if output is None:
        folders = [storage.split(path)[0] for path in inputs.paths]
        if len({storage.identity(folder or ".") for folder in set(folders)}) > 1:
            raise UsageError("the files lie in several folders", hint="Place the manifest with -o.")
        output = storage.join(folders[0], "manifest.json")
    Output(output, force=force, inputs=inputs.paths, sharded=False)  # refuse before the work
    manifest, files = build_manifest(
        inputs, jobs=options.jobs, executor=options.executor, progress=options.progress
    )
    manifest.write(output, force=force, inputs=inputs.paths)
    return Indexed("manifest", files, [output])
