"""Taking records from one notebook to another."""

from itertools import count

import carnet
from carnet.features.importers.importer import import_from

_numbers = count()


def exported(scope, format="folder", **options):
    """A new export, beside the project."""
    output = scope.notebook.project.with_name(f"export-{next(_numbers)}{'.eln' if format == 'eln' else ''}")
    return carnet.export(scope, output, format=format, **options).path


def empty_beside(notebook):
    project = notebook.project.with_name(f"elsewhere-{next(_numbers)}")
    project.mkdir()
    return carnet.open(project)


def imported(notebook, path, **options):
    """The report of an import that found no damage and left a notebook that verifies."""
    report = import_from(notebook, path, **options)
    assert report.damaged == []
    assert notebook.verify().problems == []
    return report


def stored(folder):
    """The bytes of every journal and retained file in a notebook's folder, or in a folder export."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.glob("studies/[!.]*/*/*")}
