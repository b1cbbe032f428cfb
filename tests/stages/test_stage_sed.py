import pytest
from stage_harness import PLAIN, Task, planned, texts

SCRIPTS = [
    "sed s/a/b/",
    "sed 's/ *$//;/^$/d'",
    r"sed -n 's/.*GET\([^ ]*\) .*/\1/p'",
    "sed -E '/404/!s/(a+)(.)/\\2\\1/g'",
    "sed 'y/ab/ba/;s/,/\\n/g'",
    "sed -n '/get/Ip'",
]


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("script", SCRIPTS)
def test_matches_sed_on_any_text_and_leaves_the_last_line_unfinished(script: str, locale: str) -> None:
    for data in texts(8, 6):
        Task(locale=locale).check(data, planned(script, locale))


@pytest.mark.parametrize("script", SCRIPTS)
def test_plain_lines_need_no_process(script: str) -> None:
    task = Task()
    for data in texts(9, 3, (PLAIN,)):
        task.check(data + b"\n", planned(script))
    assert not task.declined
