from tfrtool.cli import console


def test_a_table_in_a_pipe_is_aligned_by_the_width_that_text_takes_up(capsys):
    console.print_table(["n", "label", "file"], [["1", "猫", "a"], ["10", "dog", "b"]], right=["n"])
    lines = capsys.readouterr().out.splitlines()
    assert lines == [
        " n  label  file",
        " 1  猫     a",
        "10  dog    b",
    ]
