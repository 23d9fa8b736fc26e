"""The manifest that `validate --manifest` checks files against."""

from concurrent.futures import Executor

from tfrtool import storage
from tfrtool.checks.manifest import build_manifest
from tfrtool.errors import UsageError
from tfrtool.parallel import Progress
from tfrtool.records.inputs import Inputs
from tfrtool.records.output import Output
from tfrtool.sidecars.result import Indexed

DEFAULT_NAME = "manifest.json"


def write_manifest(
    inputs: Inputs,
    output: str | None,
    force: bool,
    jobs: int | None,
    executor: Executor | None,
    progress: Progress | None,
) -> Indexed:
    if output is None:
        folders = [storage.split(path)[0] for path in inputs.paths]
        if len({storage.identity(folder or ".") for folder in set(folders)}) > 1:
            raise UsageError("the files lie in several folders", hint="Place the manifest with -o.")
        output = storage.join(folders[0], DEFAULT_NAME)
    Output(output, force=force, inputs=inputs.paths, sharded=False)  # refuse before the work
    manifest, files = build_manifest(inputs, jobs=jobs, executor=executor, progress=progress)
    manifest.write(output, force=force, inputs=inputs.paths)
    return Indexed("manifest", files, [output])
