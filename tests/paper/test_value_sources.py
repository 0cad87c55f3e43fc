import subprocess

from support.steps import PYTHON, write
from support.stress import claim, stress  # noqa: F401

import carnet
from carnet.core.privacy import Privacy


def test_a_value_follows_a_stress_test_by_its_id(study, stress):  # noqa: F811
    test = stress(grid={"trim": [0, 1]})
    value = carnet.paper.value(study, "median", test.id, pick="median")
    assert (value.source, value.value) == (test.id, study.notebook.get(test.result_id).card.spread().median)


def test_a_value_goes_into_git_where_its_file_does(study, notebook, project):
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    script = "open('made.csv', 'w').write('n\\n%d\\n' % len(open('raw.csv').read()))"
    write(project, {".gitignore": "raw.csv\n", "raw.csv": "dose\n7\n", "count.py": script})
    carnet.execute(study, [PYTHON, "count.py"])
    ids = [
        carnet.paper.value(study, pick, name, pick=pick).id for name, pick in [("made.csv", "n"), ("raw.csv", "dose")]
    ]
    for include, expected in [([], [True, True]), (["made.csv"], [False, True])]:
        judged = Privacy(notebook, "git", include).judge(map(notebook.record, ids))
        assert [bool(one.line) for one in judged] == expected
