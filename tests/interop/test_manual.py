from tests import test_docs
from tests.support import ROOT


def test_library_page_with_its_pytorch_example(workdir, sample_data, executable):
    test_docs.test_examples_run(ROOT / "docs/library.md", workdir, sample_data, executable)
