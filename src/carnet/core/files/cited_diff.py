"""How a cited file differs now from when it was cited."""

from carnet.base.progress import Watcher, unwatched
from carnet.core.files.diffs import FileDiff, diff_files, diff_folders
from carnet.core.files.digests import Digests
from carnet.core.files.manifests import members, read_manifest
from carnet.core.files.opening import file_as_it_is, file_as_recorded, named_file
from carnet.core.files.paths import Places
from carnet.core.notebook import Notebook
from carnet.core.operations import Prose, Ref, operation
from carnet.store.record import Citation


@operation("GET", "/records/{id}/diff")
def diff(notebook: Notebook, id: Ref, path: Prose, *, watch: Watcher = unwatched) -> FileDiff:
    """How a cited file or folder differs now from when the record cited it."""
    cited = named_file(notebook.get(id), path, notebook)
    before = file_as_recorded(notebook, id, path)
    if not (isinstance(cited, Citation) and cited.folder):
        return diff_files(before.label, before.path, file_as_it_is(notebook, id, path).path)
    digests = Digests.of(notebook)
    now = {file.path: digests.current(file.name, file.found, watch) for file in members(Places(notebook), cited.path)}
    digests.save()
    return diff_folders(cited.path, read_manifest(before.path), now)
