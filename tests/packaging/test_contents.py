import tarfile
import zipfile


def files_in(folder):
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {name.as_posix() for name in names if not name.parts[0].startswith(".git")}


def test_the_sdist_holds_the_source_and_nothing_built(sdist, repository):
    with tarfile.open(sdist) as archive:
        names = {member.name.partition("/")[2] for member in archive if member.isfile()}
    names = {name for name in names if not name.startswith("tfrtool.egg-info/")}
    assert names - {"PKG-INFO", "setup.cfg"} == files_in(repository)


def test_the_wheel_serves_every_python_from_3_11(wheel):
    assert wheel.name.split("-")[2:4] == ["cp311", "abi3"]


def test_the_wheel_holds_the_package_one_fresh_kernel_and_the_licence(wheel, repository):
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    (kernel,) = (name for name in files if name.endswith((".so", ".pyd")))
    assert b"PyInit__native" in files[kernel]

    package = {name for name in files if ".dist-info/" not in name} - {kernel}
    source = {f"tfrtool/{name}" for name in files_in(repository / "tfrtool")}
    assert package == {name for name in source if not name.endswith((".c", ".h"))}
    assert "tfrtool/py.typed" in package

    (licence,) = (name for name in files if name.endswith(".dist-info/licenses/LICENSE"))
    assert b"Apache License" in files[licence]
