# The public API. `make docs` writes this from the features' manifests, with one line for each name.
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, overload

import pandas

from carnet.base.errors import CarnetError as CarnetError
from carnet.base.progress import Progress, Text
from carnet.core.cards.described import ArtifactListCard, CitationListCard, DatasetSchemaCard, MoleculeCard, PlotCard, SnapshotCard
from carnet.core.cards.measured import QcReportCard, StatisticalTestCard, TableCard
from carnet.core.cards.saving import CardItem, SavedResult
from carnet.core.entries import Entry as Entry, Hypothesis as Hypothesis
from carnet.core.files.attachments import Attachment
from carnet.core.files.diffs import FileDiff
from carnet.core.files.pruning import Usage
from carnet.core.items import Item
from carnet.core.jobs import Job, JobItem
from carnet.core.notebook import Notebook as Notebook, Study as Study
from carnet.core.reviews import Review
from carnet.core.studies import StudyItem
from carnet.features.analyze.card import AnalysisCard
from carnet.features.analyze.results import Result
from carnet.features.analyze.service import WorkerState
from carnet.features.briefing.assembly import Briefing
from carnet.features.chat.reading import TurnView
from carnet.features.chat.talking import Update
from carnet.features.chat.transcript import Event
from carnet.features.comparisons.card import ComparisonCard
from carnet.features.comparisons.comparing import Uploaded
from carnet.features.comparisons.comparison import Comparison
from carnet.features.comparisons.design import Scripted
from carnet.features.comparisons.grid import Grid
from carnet.features.comparisons.power import SampleSize
from carnet.features.comparisons.preview import Preview
from carnet.features.comparisons.results import Saved
from carnet.features.comparisons.scales import Scale
from carnet.features.comparisons.tags import Tagged
from carnet.features.comparisons.transcripts import Transcripts
from carnet.features.costs.accounting import Costs
from carnet.features.costs.call_log import SentCall
from carnet.features.doctor.doctor import DoctorReport
from carnet.features.drafts.proposal import Proposal as ProposalProposal
from carnet.features.export.backup import BackedUp
from carnet.features.export.exporting import Exported
from carnet.features.export.known_backups import LastBackup
from carnet.features.files.library import Artifact, Preview as LibraryPreview
from carnet.features.hosts.setup import Plan
from carnet.features.importers.intake import Imported
from carnet.features.meaning.embedding import Embedded
from carnet.features.models.models import ListedModel, Suggestion
from carnet.features.models.pools import ListedPool
from carnet.features.models.readiness import Readiness
from carnet.features.models.servers import Log, Server
from carnet.features.models.settings import NamedEndpoint
from carnet.features.overview.evidence_map import EvidenceMap
from carnet.features.package.record import Package
from carnet.features.paper.proposals import Proposal
from carnet.features.paper.report import Check
from carnet.features.paper.sync import Synced
from carnet.features.paper.value_history import Version
from carnet.features.paper.values import Value
from carnet.features.plans.history import PlanHistory
from carnet.features.plans.plan import Deviation, Plan as PlanPlan
from carnet.features.runs.changes import Changes
from carnet.features.runs.images import Picture
from carnet.features.runs.run import Run as Run
from carnet.features.runs.tools import Tool
from carnet.features.runs.turns import Turn
from carnet.features.runs.wire import Wire
from carnet.features.status.status import Status
from carnet.features.steps.lineage import Lineage
from carnet.features.steps.rerun import Rerun
from carnet.features.steps.shell import Streams
from carnet.features.steps.step import Step as Step
from carnet.features.stress.card import Attempt, StressCard
from carnet.features.stress.design import Specification
from carnet.features.stress.record import StressTest
from carnet.features.update.claims import Claim, Settled, Verdict
from carnet.features.update.updating import Report
from carnet.features.voice.notes import Recording, Transcription
from carnet.features.voice.speech import Speech
from carnet.store.record import File, Link
from contextlib import AbstractContextManager

def accept(notebook: Notebook, id: str, reason: str, *, paths: Sequence[str] | None | str = ..., watch: Callable[[Progress | Text], None] = ...) -> Review: """Prepare to clear Needs review, by accepting what a record rests on as it is now."""
def add_root(notebook: Notebook, folder: str | Path, *, name: str | None = ...) -> dict[str, str]: """Name a data root. Give it the same name on another machine, and citations resolve there too."""
class analyses:
    """Each method of Analyze as a call, as in `patch(study, model=…)` or `sae(study, model=…)`."""
    @staticmethod
    def ablate(study: Study, id: str, heads: str | Sequence[str], *, model: str | None = ..., watch: Callable[[Progress | Text], None] = ...) -> Comparison: """Run a comparison that ablates heads, such as "9.9", on the clean prompts of a patching result."""
    @staticmethod
    def activations(study: Study, *, watch: Callable[[Progress | Text], None] = ..., model: str, device: Literal['auto', 'cpu', 'cuda', 'mps'] = ..., dtype: Literal['auto', 'float32', 'bfloat16', 'float16'] = ..., seed: int = ..., prompt: str | None = ..., system: str | None = ..., run: str | None = ..., chat: bool = ..., start: int | None = ..., layer: int | None = ..., head: int | None = ..., follow: Sequence[str] = ...) -> Result: """Norms by token and layer, the logit lens, attention patterns and the next tokens."""
    @staticmethod
    def direction(study: Study, *, watch: Callable[[Progress | Text], None] = ..., model: str = ..., device: Literal['auto', 'cpu', 'cuda', 'mps'] = ..., dtype: Literal['auto', 'float32', 'bfloat16', 'float16'] = ..., seed: int = ..., comparison: str | None = ..., positive: Sequence[str] | str = ..., negative: Sequence[str] | str = ..., among: Sequence[str] | str = ..., place: Literal['prompt-end', 'answer-start', 'answer-end', 'answer-mean'] = ..., fit: Literal['means', 'probe'] = ..., test_share: float = ..., table: str | None = ..., sheet: str | None = ..., positive_column: str = ..., negative_column: str = ..., group_column: str | None = ..., chat: bool = ...) -> Result: """Find and keep a direction between two sets of a comparison's runs, or the sides of a table of pairs."""
    @staticmethod
    def export_direction(notebook: Notebook, id: str, path: str | Path) -> Path: """Write a direction as a safetensors file, with its model, layer and place as metadata."""
    @staticmethod
    def find_result(notebook: Notebook, id: str) -> Result: """The result of an analysis, by its own id, its job's, or that of the card that it was saved as."""
    @staticmethod
    def intervene(study: Study, *, watch: Callable[[Progress | Text], None] = ..., model: str, device: Literal['auto', 'cpu', 'cuda', 'mps'] = ..., dtype: Literal['auto', 'float32', 'bfloat16', 'float16'] = ..., seed: int = ..., prompts: Sequence[str] = ..., run: str | None = ..., target: str, action: Literal['steer', 'scale', 'ablate', 'patch'] = ..., layer: int | None = ..., head: Sequence[str] = ..., stream: Literal['residual', 'attention', 'mlp'] | None = ..., positions: Literal['last', 'all'] = ..., strengths: Sequence[float] = ..., toward: Sequence[str] = ..., away: Sequence[str] = ..., direction: str | None = ..., feature: int | None = ..., donor: str | None = ..., controls: int = ..., new_tokens: int = ..., chat: bool = ...) -> Result: """Steer, scale, ablate or patch an activation, and see what changes, beside random controls."""
    @staticmethod
    def patch(study: Study, *, watch: Callable[[Progress | Text], None] = ..., model: str, device: Literal['auto', 'cpu', 'cuda', 'mps'] = ..., dtype: Literal['auto', 'float32', 'bfloat16', 'float16'] = ..., seed: int = ..., clean: str = ..., corrupt: str = ..., answer: str = ..., foil: str = ..., run: str | None = ..., pairs: str | None = ..., sheet: str | None = ..., example_pairs: int | None = ..., align: Literal['end', 'spans'] | None = ..., chat: bool = ..., sweeps: Sequence[Literal['residual', 'attention', 'mlp', 'heads', 'direct']] = ...) -> Result: """Which layers, positions and heads carry the difference between two prompts, or over a table of pairs."""
    @staticmethod
    def probe(study: Study, *, watch: Callable[[Progress | Text], None] = ..., model: str, device: Literal['auto', 'cpu', 'cuda', 'mps'] = ..., dtype: Literal['auto', 'float32', 'bfloat16', 'float16'] = ..., seed: int = ..., table: str | None = ..., sheet: str | None = ..., text_column: str = ..., label_column: str = ..., positive: str | None = ..., group_column: str | None = ..., split_column: str | None = ..., test_share: float = ..., pooling: Literal['last', 'mean'] = ..., chat: bool = ...) -> Result: """At which layers a label can be read off the residual stream, beside controls."""
    @staticmethod
    def sae(study: Study, *, watch: Callable[[Progress | Text], None] = ..., model: str, device: Literal['auto', 'cpu', 'cuda', 'mps'] = ..., dtype: Literal['auto', 'float32', 'bfloat16', 'float16'] = ..., seed: int = ..., texts: str | None = ..., sheet: str | None = ..., text_column: str = ..., folder: str | None = ..., hub: str | None = ..., layer: int | None = ..., stream: Literal['residual', 'attention', 'mlp'] | None = ..., activation: Literal['topk', 'relu'] = ..., features: int = ..., k: int = ..., penalty: float = ..., steps: int = ..., show: Sequence[int] = ...) -> Result: """Train a small sparse autoencoder on a layer, or load one, and look at its features."""
    @staticmethod
    def shade(study: Study, *, watch: Callable[[Progress | Text], None] = ..., model: str = ..., device: Literal['auto', 'cpu', 'cuda', 'mps'] = ..., dtype: Literal['auto', 'float32', 'bfloat16', 'float16'] = ..., seed: int = ..., direction: str | None = ..., run: str | None = ..., prompt: str | None = ..., chat: bool = ..., layer: int | None = ..., feature: int | None = ...) -> Result: """Shade a transcript, token by token, by its projection on a direction."""
    @staticmethod
    def stop_worker(notebook: Notebook) -> WorkerState: """Free the worker's memory now. An analysis that it is running fails."""
    @staticmethod
    def tokens(study: Study, *, watch: Callable[[Progress | Text], None] = ..., prompt: str | None = ..., run: str | None = ..., url: str | None = ..., model: str | None = ..., other_url: str | None = ..., other_model: str | None = ..., system: str | None = ..., top: int = ..., max_tokens: int | None = ..., temperature: float | None = ..., seed: int | None = ...) -> Result: """How sure a serving endpoint was of each token, and where two endpoints part."""
def approve(notebook: Notebook, review: Review, *, via: Literal['page', 'terminal', 'yes-flag', 'python', 'api'] = ..., watch: Callable[[Progress | Text], None] = ...) -> Item: """Approve a preview with all of its acknowledgements, and wait for its work."""
def archive(notebook: Notebook, id: str) -> Item: """Hide a record from the timeline. What links to it stays in view, and as evidence it still counts."""
def attach(study: Study, path: str | Path, *, name: str | None = ..., watch: Callable[[Progress | Text], None] = ..., body: str = ..., on: str | None = ..., tags: Sequence[str] | str = ...) -> Attachment: """Copy a file into a study."""
def back_up(notebook: Notebook, *, to: str | Path | None = ..., watch: Callable[[Progress | Text], None] = ...) -> BackedUp: """Back up the whole notebook: by default where it last went, or else to Carnet's own folder on this machine."""
def briefing(scope: Notebook | Study, *, budget: int = ..., writes_to: str | None = ...) -> Briefing: """Hypotheses, plans, results, dead ends, corrections and what needs review, of a study or of the notebook."""
def cancel(notebook: Notebook, id: str) -> JobItem: """Stop a running job, whichever process runs it. What it has put out is kept."""
def changes(notebook: Notebook, id: str) -> Changes: """A run's lineage, and how it differs from the run before it."""
def chat(study: Study, message: str, *, chat: str | None = ..., url: str | None = ..., model: str | None = ..., permit: Callable[[Event], Literal['yes', 'no', 'all'] | bool] | None = ..., watch: Callable[[Update], None] | None = ...) -> TurnView: """Send the built-in agent a message, and wait for its answer. A failure of the model is the turn's `state`."""
def claims_to_review(notebook: Notebook, ids: Sequence[str] | str = ..., *, limit: int = ...) -> list[Claim]: """The claims that need review, each with its evidence as it was and as it is."""
def comment(notebook: Notebook, id: str, body: str) -> Item: """Comment on a record. A comment is never evidence."""
class comparisons:
    """Running, scoring, reading and exporting comparisons. docs/comparisons.md describes them."""
    @staticmethod
    def add(notebook: Notebook, id: str, *, cases: str | Path | Sequence[Mapping[str, Any]] | pandas.DataFrame | None = ..., conditions: Mapping[str, Any] | Sequence[Any] | None = ..., model: str | Sequence[str] | None = ..., watch: Callable[[Progress | Text], None] = ..., sheet: str | None = ..., sample: int | None = ..., sample_seed: int = ..., url: Sequence[str] | str = ..., key_env: str | None = ..., concurrency: int | None = ..., tools: Sequence[Tool | Mapping[str, Any]] = ..., functions: Mapping[str, Callable[..., Any]] = ..., repeats: int | None = ...) -> Comparison: """Add cases, `repeats`, conditions or models to a comparison, send only what is new, and wait for it."""
    @staticmethod
    def ask(notebook: Notebook, id: str, question: str, *, categories: Sequence[str] | None = ..., name: str | None = ..., watch: Callable[[Progress | Text], None] = ..., outcome: str | None = ..., reduce: str | None = ..., url: Sequence[str] | str = ..., key_env: str | None = ..., rubric: str | None = ..., quotes: bool = ..., unclear: bool = ..., like: str | None = ..., primary: bool = ..., scale: Scale | Mapping[str, Any] | None = ..., turn: int | Literal['last', 'all'] = ..., model: str | None = ..., without_images: bool = ..., thinking: Literal['default', 'on', 'off', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'] = ..., max_tokens: int = ..., concurrency: int | None = ...) -> Saved: """Ask a model a question of every transcript. Each verdict quotes its passage, and the quotation is checked."""
    @staticmethod
    def export(notebook: Notebook, id: str, path: str | Path, *, figure: str | None = ..., table: bool = ..., scorers: Sequence[str] = ..., sweep: int | None = ..., watch: Callable[[Progress | Text], None] = ..., scorer: str | None = ..., turn: int | None = ..., category: str | None = ..., reduce: str | None = ..., baseline: str | None = ..., cluster: str | None = ..., contrast: Sequence[str] | str | None = ..., outcome: str | None = ..., by: str | None = ...) -> Path: """Write the rows (.csv, .jsonl), a figure (.svg, .pdf, .png) or a table (.tex, .md), as the file's name says."""
    @staticmethod
    def find(notebook: Notebook, id: str, *, words: str | None = ..., pattern: str | None = ..., within: Literal['answer', 'thinking'] | None = ..., condition: Sequence[str] | str = ..., where: Sequence[str] | str = ..., label: Sequence[str] | str = ..., score: Sequence[str] | str = ..., flip: Literal['right-to-wrong', 'wrong-to-right', 'any', 'none'] | None = ..., tag: Sequence[str] | str = ..., warning: str | None = ..., state: Literal['completed', 'truncated', 'incomplete', 'failed'] | None = ..., quotation: Literal['found', 'missing', 'none'] | None = ..., scorer: str | None = ..., turn: int | Literal['last', 'all'] = ...) -> list[str]: """The ids of all of a comparison's runs that fit a filter, case by case. Nothing is recorded."""
    @staticmethod
    def frame(notebook: Notebook, id: str, *, scorer: str | None = ..., turn: int | None = ..., category: str | None = ..., reduce: str | None = ..., baseline: str | None = ..., cluster: str | None = ..., contrast: Sequence[str] | str | None = ..., outcome: str | None = ..., by: str | None = ...) -> pandas.DataFrame: """The rows as a pandas data frame, in which what is unknown stays missing."""
    @staticmethod
    def grid(notebook: Notebook, id: str, *, scorer: str | None = ..., turn: int | None = ..., category: str | None = ..., only: Literal['flip', 'right-to-wrong', 'wrong-to-right', 'conditions-differ', 'disagreement', 'unfinished', 'unscored', 'unclear'] | None = ..., where: Sequence[str] | str = ..., start: int = ..., limit: int = ...) -> Grid: """The cases that fit the filters, with their transcripts."""
    @staticmethod
    def judge(notebook: Notebook, id: str, rubric: str | None = ..., *, watch: Callable[[Progress | Text], None] = ..., outcome: str | None = ..., reduce: str | None = ..., url: Sequence[str] | str = ..., key_env: str | None = ..., quotes: bool = ..., unclear: bool = ..., like: str | None = ..., primary: bool = ..., categories: Sequence[str] = ..., scale: Scale | Mapping[str, Any] | None = ..., name: str | None = ..., turn: int | Literal['last', 'all'] = ..., model: str | None = ..., without_images: bool = ..., thinking: Literal['default', 'on', 'off', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'] = ..., max_tokens: int = ..., concurrency: int | None = ...) -> Saved: """Have a model label the runs, and wait for it."""
    @staticmethod
    def overrule(notebook: Notebook, run: str, verdict: Literal['pass', 'fail'], *, scorer: str | None = ...) -> Saved: """Set the verdict on one answer to pass or fail. The rule's own stays on record."""
    @staticmethod
    def power(notebook: Notebook, id: str, *, difference: float, power: float = ..., scorer: str | None = ..., turn: int | None = ..., category: str | None = ..., reduce: str | None = ..., baseline: str | None = ..., cluster: str | None = ..., contrast: Sequence[str] | str | None = ...) -> SampleSize: """How many cases would detect a difference, with this comparison as the pilot."""
    @staticmethod
    def preview(study: Study, cases: str | Path | Sequence[Mapping[str, Any]] | pandas.DataFrame, conditions: Mapping[str, Any] | Sequence[Any] | None = ..., *, model: str | Sequence[str] | None = ..., watch: Callable[[Progress | Text], None] = ..., outcome: str | None = ..., reduce: str | None = ..., sheet: str | None = ..., sample: int | None = ..., sample_seed: int = ..., url: Sequence[str] | str = ..., key_env: str | None = ..., system: str | None = ..., thinking: Literal['default', 'on', 'off', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'] | None = ..., temperature: float | None = ..., max_tokens: int | None = ..., extra: Mapping[str, Any] | None = ..., earlier: Sequence[Scripted | Mapping[str, Any]] | None = ..., images: Sequence[str] | str | None = ..., prefill: str | None = ..., tools: Sequence[Tool | Mapping[str, Any]] | None = ..., tool_rounds: int | None = ..., json_schema: Mapping[str, Any] | None = ..., shots: int | None = ..., letters: bool | None = ..., chat_template: bool | None = ..., baseline: str | None = ..., cluster: str | None = ..., repeats: int = ..., seed: int = ..., seed_is_chosen: bool = ..., concurrency: int | None = ..., expected: str | None = ..., choices: Sequence[str] | str | None = ..., index_from: int | None = ..., score: Literal['answer', 'contains', 'exact', 'regex', 'schema', 'tool', 'calls', 'length', 'words', 'tokens', 'time', 'cost', 'likelihood', 'likelihood-by-length', 'margin'] | Literal['none'] | None = ..., examples: str | Uploaded | Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = ..., examples_sheet: str | None = ..., title: str | None = ..., body: str = ..., on: str | None = ..., tags: Sequence[str] | str = ...) -> Preview: """The first prompts that `run` would send. Nothing is sent or recorded."""
    @staticmethod
    def read(notebook: Notebook, id: str, *, words: str | None = ..., pattern: str | None = ..., within: Literal['answer', 'thinking'] | None = ..., condition: Sequence[str] | str = ..., where: Sequence[str] | str = ..., label: Sequence[str] | str = ..., score: Sequence[str] | str = ..., flip: Literal['right-to-wrong', 'wrong-to-right', 'any', 'none'] | None = ..., tag: Sequence[str] | str = ..., warning: str | None = ..., state: Literal['completed', 'truncated', 'incomplete', 'failed'] | None = ..., quotation: Literal['found', 'missing', 'none'] | None = ..., scorer: str | None = ..., turn: int | Literal['last', 'all'] = ..., start: int = ..., limit: int = ...) -> Transcripts: """Read the transcripts that fit a filter, and count them. Nothing is recorded."""
    @staticmethod
    def result(notebook: Notebook, id: str, *, scorer: str | None = ..., turn: int | None = ..., category: str | None = ..., reduce: str | None = ..., baseline: str | None = ..., cluster: str | None = ..., contrast: Sequence[str] | str | None = ..., outcome: str | None = ..., by: str | None = ...) -> ComparisonCard: """A comparison's result as of now. A step's id gives that of its recorded calls."""
    @staticmethod
    def resume(notebook: Notebook, id: str, *, watch: Callable[[Progress | Text], None] = ..., url: Sequence[str] | str = ..., key_env: str | None = ..., concurrency: int | None = ..., tools: Sequence[Tool | Mapping[str, Any]] = ..., functions: Mapping[str, Callable[..., Any]] = ...) -> Comparison: """Send what a comparison has not finished."""
    @staticmethod
    def retry(notebook: Notebook, id: str, *, watch: Callable[[Progress | Text], None] = ..., url: Sequence[str] | str = ..., key_env: str | None = ..., concurrency: int | None = ..., tools: Sequence[Tool | Mapping[str, Any]] = ..., functions: Mapping[str, Callable[..., Any]] = ..., max_tokens: int | None = ...) -> Comparison: """Also try each failed, incomplete or truncated run once more, with another `max_tokens` if that is given."""
    @staticmethod
    def rows(notebook: Notebook, id: str, *, scorer: str | None = ..., turn: int | None = ..., category: str | None = ..., reduce: str | None = ..., baseline: str | None = ..., cluster: str | None = ..., contrast: Sequence[str] | str | None = ..., outcome: str | None = ..., by: str | None = ...) -> list[dict[str, Any]]: """One for each case, repeat, condition and turn."""
    @staticmethod
    def run(study: Study, cases: str | Path | Sequence[Mapping[str, Any]] | pandas.DataFrame, conditions: Mapping[str, Any] | Sequence[Any] | None = ..., *, model: str | Sequence[str] | None = ..., watch: Callable[[Progress | Text], None] = ..., outcome: str | None = ..., reduce: str | None = ..., sheet: str | None = ..., sample: int | None = ..., sample_seed: int = ..., url: Sequence[str] | str = ..., key_env: str | None = ..., system: str | None = ..., thinking: Literal['default', 'on', 'off', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'] | None = ..., temperature: float | None = ..., max_tokens: int | None = ..., extra: Mapping[str, Any] | None = ..., earlier: Sequence[Scripted | Mapping[str, Any]] | None = ..., images: Sequence[str] | str | None = ..., prefill: str | None = ..., tools: Sequence[Tool | Mapping[str, Any]] | None = ..., tool_rounds: int | None = ..., json_schema: Mapping[str, Any] | None = ..., shots: int | None = ..., letters: bool | None = ..., chat_template: bool | None = ..., baseline: str | None = ..., cluster: str | None = ..., repeats: int = ..., seed: int = ..., seed_is_chosen: bool = ..., concurrency: int | None = ..., expected: str | None = ..., choices: Sequence[str] | str | None = ..., index_from: int | None = ..., score: Literal['answer', 'contains', 'exact', 'regex', 'schema', 'tool', 'calls', 'length', 'words', 'tokens', 'time', 'cost', 'likelihood', 'likelihood-by-length', 'margin'] | Literal['none'] | None = ..., examples: str | Uploaded | Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = ..., examples_sheet: str | None = ..., title: str | None = ..., body: str = ..., on: str | None = ..., tags: Sequence[str] | str = ...) -> Comparison: """Run a comparison and wait for it."""
    @staticmethod
    def save_result(notebook: Notebook, id: str, *, scorer: str | None = ..., turn: int | None = ..., category: str | None = ..., reduce: str | None = ..., baseline: str | None = ..., cluster: str | None = ..., contrast: Sequence[str] | str | None = ..., outcome: str | None = ..., by: str | None = ...) -> Saved: """Save the result as a card, which supersedes an earlier one of the same view."""
    @staticmethod
    def score(notebook: Notebook, id: str, by: Literal['answer', 'contains', 'exact', 'regex', 'schema', 'tool', 'calls', 'length', 'words', 'tokens', 'time', 'cost', 'likelihood', 'likelihood-by-length', 'margin'] | Callable[[Run, dict[str, str]], bool | float | str | None], *, expected: str = ..., turn: int | Literal['last', 'all'] = ..., name: str | None = ..., categories: Sequence[str] | None = ..., scale: str | tuple[float, float] | None = ..., outcome: str | None = ..., reduce: str | None = ..., primary: bool = ..., watch: Callable[[Progress | Text], None] = ...) -> Saved: """Score by a rule's name, or by `function(run, case)`, which returns a bool, a number, a category or None."""
    @staticmethod
    def score_filter(notebook: Notebook, id: str, name: str, *, outcome: str | None = ..., reduce: str | None = ..., words: str | None = ..., pattern: str | None = ..., within: Literal['answer', 'thinking'] | None = ..., condition: Sequence[str] | str = ..., where: Sequence[str] | str = ..., label: Sequence[str] | str = ..., score: Sequence[str] | str = ..., flip: Literal['right-to-wrong', 'wrong-to-right', 'any', 'none'] | None = ..., tag: Sequence[str] | str = ..., warning: str | None = ..., state: Literal['completed', 'truncated', 'incomplete', 'failed'] | None = ..., quotation: Literal['found', 'missing', 'none'] | None = ..., scorer: str | None = ..., turn: int | Literal['last', 'all'] = ..., primary: bool = ...) -> Saved: """Make a filter a scorer: a completed run passes if it fits."""
    @staticmethod
    def set_primary(notebook: Notebook, id: str, scorer: str, *, category: str | None = ..., outcome: str | None = ..., reduce: str | None = ..., cluster: str | None = ...) -> Saved: """Choose the scorer whose result is the comparison's own, in every view and export, and how it is read."""
    @staticmethod
    def sweep(notebook: Notebook, id: str, *, watch: Callable[[Progress | Text], None] = ..., action: Literal['steer', 'ablate', 'scale', 'clamp', 'patch', 'none'] = ..., layer: int | None = ..., head: Sequence[str] = ..., stream: Literal['residual', 'attention', 'mlp'] | None = ..., positions: Literal['last', 'all'] = ..., direction: str | None = ..., feature: int | None = ..., toward: Sequence[str] | str = ..., away: Sequence[str] | str = ..., donor: str | None = ..., chat: bool = ..., url: Sequence[str] | str = ..., key_env: str | None = ..., concurrency: int | None = ..., tools: Sequence[Tool | Mapping[str, Any]] = ..., functions: Mapping[str, Callable[..., Any]] = ..., condition: str | None = ..., strengths: Sequence[float] = ..., controls: int = ..., seed: int = ...) -> Comparison: """Add a condition's runs under an intervention at several `strengths`, with their controls, and wait for them."""
    @staticmethod
    def tag(notebook: Notebook, run: str, tag: str, *, remove: bool = ...) -> Tagged: """Tag one of a comparison's runs."""
def connect(notebook: Notebook, host: str, *, undo: bool = ...) -> Plan: """Set `claude`, `codex`, `gemini` or `opencode` up to keep this notebook, without asking."""
def costs(notebook: Notebook, *, limit: int = ...) -> Costs: """What the project's model calls, and its stress tests on Modal, have cost."""
def deviate(notebook: Notebook, revision: str, field: str, *, actual: str, reason: str, timing: Literal['before-results', 'after-results', 'unknown'], corrects: str | None = ...) -> Deviation: """Record a departure from a frozen plan: the `actual`, the `reason`, the `timing`, and what it `corrects`."""
def diff(notebook: Notebook, id: str, path: str, *, watch: Callable[[Progress | Text], None] = ...) -> FileDiff: """How a cited file or folder differs now from when the record cited it, or the work beneath it read it."""
def doctor(notebook: Notebook, *, url: str | None = ..., model: str | None = ..., key_env: str | None = ..., watch: Callable[[Progress | Text], None] = ...) -> DoctorReport: """Check the runtime, the extras and the store. With an endpoint or a model, try it in a scratch notebook."""
def draft_deviation(notebook: Notebook, revision: str, field: str, *, actual: str, reason: str, timing: Literal['before-results', 'after-results', 'unknown'], corrects: str | None = ...) -> Review: """Prepare what `deviate` records, for a person to approve."""
def draft_methods(study: Study, *, url: str | None = ..., model: str | None = ...) -> Review: """Prepare a Methods draft for a person to approve. Nothing is sent until then."""
def draft_plan(notebook: Notebook, id: str, plan: PlanPlan | Mapping[str, Any], *, reason: str = ..., watch: Callable[[Progress | Text], None] = ...) -> Review: """Prepare a plan for a person to freeze. Nothing is frozen until the preview is approved."""
def embed(notebook: Notebook, *, watch: Callable[[Progress | Text], None] = ...) -> Embedded: """Download the search model and embed all that is waiting, which a search does only a few seconds at a time."""
class endpoints:
    """Endpoints: which ones the user has, and which a run goes to. This is `carnet.endpoints`."""
    @staticmethod
    def add(notebook: Notebook, name: str, url: str, *, key_env: str | None = ..., api: Literal['chat', 'responses', 'messages'] | None = ...) -> Readiness: """Remember a server under a name, in the user's own settings."""
    @staticmethod
    def list_endpoints(notebook: Notebook, *, busy: bool = ...) -> list[Readiness]: """Each endpoint that was started or named, and each server found at the usual loopback ports, checked now."""
    @staticmethod
    def remove(notebook: Notebook, name: str) -> NamedEndpoint: """Forget a named server. Its runs stay."""
class evidence:
    """Listing, previewing and saving files and results. It runs nothing."""
    @staticmethod
    def discard(notebook: Notebook, id: str) -> Artifact: """Delete Carnet's copy of a file that was taken in, or an unsaved result. Whatever was saved to a study stays."""
    @staticmethod
    def list_artifacts(notebook: Notebook, *, limit: int = ...) -> list[Artifact]: """The files and results that are in no study, and then the newest attachments and result cards."""
    @staticmethod
    def preview(notebook: Notebook, id: str, *, file: str | None = ..., part: str | None = ..., plane: int = ...) -> LibraryPreview: """Look into a file that was taken in, an attachment, or a file as a record cited it."""
    @staticmethod
    def save_to_study(study: Study, id: str, *, file: str | None = ..., part: str | None = ..., plane: int = ..., title: str | None = ..., summary: str = ..., on: str | None = ..., watch: Callable[[Progress | Text], None] = ...) -> CardItem: """Append a result with its arrays, or a snapshot of a preview with its file. Files not copied are named in it."""
    @staticmethod
    def take_in(notebook: Notebook, path: str | Path, *, watch: Callable[[Progress | Text], None] = ...) -> Artifact: """Copy in a file to look at. It belongs to no study, and is never shared."""
def evidence_map(study: Study, *, claim: str | None = ..., unfold: Sequence[Literal['data', 'work', 'results', 'findings', 'claims', 'manuscript']] | Literal['data', 'work', 'results', 'findings', 'claims', 'manuscript'] = ..., watch: Callable[[Progress | Text], None] = ...) -> EvidenceMap: """What a study's claims rest on, from the data to the manuscript, with the standing of each part."""
def execute(study: Study, command: Sequence[str | Path], *, title: str = ..., inputs: Sequence[str | Path] = ..., outputs: Sequence[str | Path] = ..., cwd: str | Path = ..., trace: bool = ..., streams: Streams = ..., around: Callable[[Job[Step]], AbstractContextManager[Mapping[str, str]]] | None = ..., watch: Callable[[Progress | Text], None] = ...) -> Step: """Run a command to its end, and record what it read and wrote. One that fails gives a failed step, not an error."""
def export(scope: Notebook | Study, output: Path | str, *, format: Literal['md', 'json', 'zip', 'html', 'folder', 'eln'] | None = ..., chat: str | None = ..., working_copies: bool = ..., transcripts: bool = ..., include: Sequence[Path | str] | Path | str = ..., overwrite: bool = ..., watch: Callable[[Progress | Text], None] = ...) -> Exported: """Export a study or the notebook, or one chat of it. The output is complete or absent."""
def import_from(notebook: Notebook, path: str | Path | Sequence[str | Path], *, study: str | None = ..., dry_run: bool = ..., watch: Callable[[Progress | Text], None] = ...) -> Imported: """Bring in what files or folders hold and the notebook lacks. An agent may name only the project's own."""
def jobs(notebook: Notebook, *, limit: int = ...) -> list[JobItem]: """Every running job, of any process, and then the most recent ones."""
def last_backup(notebook: Notebook) -> LastBackup | None: """When and where the whole notebook was last backed up, if it was."""
def load_ipython_extension(shell: Any) -> None: """Record each later cell in the current study."""
def mark_done(notebook: Notebook, id: str) -> Item: """Mark a next step as done, which takes it out of the briefing."""
class models:
    """The models on this machine: list, fetch, start and stop them. This is `carnet.models`."""
    @staticmethod
    def add(notebook: Notebook, path: Path | str, *, name: str | None = ..., format: Literal['gguf', 'mlx'] | None = ..., watch: Callable[[Progress | Text], None] = ...) -> ListedModel: """Add a GGUF file or a model's folder, and wait for its digest. It stays where it is."""
    @staticmethod
    def begin_add(notebook: Notebook, path: Path | str, *, name: str | None = ..., format: Literal['gguf', 'mlx'] | None = ...) -> Job[JobItem]: """Add a GGUF file, or a model's folder, to the library. It stays where it is."""
    @staticmethod
    def begin_download(notebook: Notebook, name: str, *, format: Literal['gguf', 'mlx'] | None = ...) -> Job[JobItem]: """Download `owner/repository[:quantisation][@revision]` from the Hugging Face hub. Asking again resumes it."""
    @staticmethod
    def begin_start(notebook: Notebook, name: str = ..., *, context: int | None = ..., port: int = ...) -> Job[JobItem]: """Serve a model on loopback, behind a key. Naming one on the hub permits its download."""
    @staticmethod
    def download(notebook: Notebook, name: str, *, format: Literal['gguf', 'mlx'] | None = ..., watch: Callable[[Progress | Text], None] = ...) -> ListedModel: """Download a model from the Hugging Face hub, and wait for it."""
    @staticmethod
    def list_models(notebook: Notebook) -> list[ListedModel]: """The library, with each model's size, whether it fits in free memory, and whether it is running."""
    @staticmethod
    def log(notebook: Notebook, name: str | None = ...) -> Log: """The log of a model's last start. By default, of the model that was started last."""
    @staticmethod
    def remove(notebook: Notebook, name: str) -> ListedModel: """Take a model out of the library. Files that Carnet downloaded are deleted; yours and every run stay."""
    @staticmethod
    def set_context(notebook: Notebook, name: str, context: int) -> ListedModel: """Set a model's context size, from its next start on."""
    @staticmethod
    def start(notebook: Notebook, name: str | None = ..., *, context: int | None = ..., port: int = ..., watch: Callable[[Progress | Text], None] = ...) -> Server: """Serve a model, on loopback and behind a key. One that is running already is left as it is."""
    @staticmethod
    def stop(notebook: Notebook, name: str | None = ...) -> list[Server]: """Stop a model's server, or every model's. Nothing is erased."""
    @staticmethod
    def suggest(notebook: Notebook) -> list[Suggestion]: """A few good models for this machine's free memory, less those in the library."""
def open(path: str | Path = ...) -> Notebook: """The nearest notebook from that folder upward, not past a git root."""
@overload
def package(notebook: Notebook, findings: str | Path | Sequence[str | Path], *, output: str | Path, exclude: Sequence[Path | str] | Path | str = ..., include: Sequence[Path | str] | Path | str = ..., arguments: bool = ..., overwrite: bool = ..., yes: Literal[True], watch: Callable[[Progress | Text], None] = ...) -> Package: """With `yes`, approve the preview and build the ZIP. Without, leave the preview waiting and return it."""
@overload
def package(notebook: Notebook, findings: str | Path | Sequence[str | Path], *, output: str | Path, exclude: Sequence[Path | str] | Path | str = ..., include: Sequence[Path | str] | Path | str = ..., arguments: bool = ..., overwrite: bool = ..., yes: Literal[False] = ..., watch: Callable[[Progress | Text], None] = ...) -> Review: """With `yes`, approve the preview and build the ZIP. Without, leave the preview waiting and return it."""
@overload
def package(notebook: Notebook, findings: str | Path | Sequence[str | Path], *, output: str | Path, exclude: Sequence[Path | str] | Path | str = ..., include: Sequence[Path | str] | Path | str = ..., arguments: bool = ..., overwrite: bool = ..., yes: bool, watch: Callable[[Progress | Text], None] = ...) -> Package | Review: """With `yes`, approve the preview and build the ZIP. Without, leave the preview waiting and return it."""
class paper:
    """`carnet.paper`: named values, and the manuscripts that print them."""
    @staticmethod
    def check(notebook: Notebook, manuscript: Path | str) -> Check: """Name each sentence of a manuscript that no longer agrees with its evidence. From then on, `status` does too."""
    @staticmethod
    def dismiss(notebook: Notebook, manuscript: Path | str, keys: Sequence[str] | str, *, reason: str) -> Check: """Dismiss problems of a manuscript. Each comes back if its evidence changes again."""
    @staticmethod
    def forget(notebook: Notebook, manuscript: Path | str) -> str: """Take a manuscript out of `status`, with its ties. Its files are not touched."""
    @staticmethod
    def history(notebook: Notebook, name: str) -> list[Version]: """List what a value has been, oldest first."""
    @staticmethod
    def proposals(notebook: Notebook, manuscript: Path | str) -> list[Proposal]: """Each typed number that is not tied, with the recorded numbers that round to it."""
    @staticmethod
    def rename(notebook: Notebook, name: str, new_name: str) -> Value: """Give a value another name. It keeps its history, and no manuscript is edited."""
    @staticmethod
    def retire(notebook: Notebook, name: str) -> Value: """Stop following a value. Its record stays, and its name is free again."""
    @staticmethod
    def sync(notebook: Notebook, manuscript: Path | str, *, yes: bool = ...) -> Review | Synced: """Write the values where a manuscript's own tool reads them."""
    @staticmethod
    def tie(notebook: Notebook, manuscript: Path | str, *, choose: Mapping[str, int] | None = ..., like: Path | str | None = ...) -> Review: """Prepare to tie each typed number that has one clear match, and those that you choose."""
    @staticmethod
    def value(study: Study, name: str, source: Path | str, *, pick: str = ..., format: str = ..., replace: bool = ...) -> Value: """Name a number, an interval, a table or a figure. A name that is in use is given its new source or format."""
    @staticmethod
    def values(notebook: Notebook) -> list[Value]: """List the values, each as it is now."""
def pin(notebook: Notebook, id: str) -> Item: """Pin a record."""
def plan_history(notebook: Notebook, id: str) -> PlanHistory: """A hypothesis's frozen plans and deviations, and what each revision changed."""
class pools:
    """Pools: one model spread over several workers by llama.cpp's RPC. This is `carnet.pools`."""
    @staticmethod
    def begin_start(notebook: Notebook, name: str) -> Job[JobItem]: """Start a pool's workers, and then the server that spreads the model over them."""
    @staticmethod
    def create(notebook: Notebook, name: str, model: str, workers: Sequence[str], *, context: int | None = ..., worker_program: str | None = ...) -> ListedPool: """Define a pool, in the user's own settings. Nothing is started."""
    @staticmethod
    def list_pools(notebook: Notebook) -> list[ListedPool]: """Each pool, with the state of each of its workers."""
    @staticmethod
    def log(notebook: Notebook, name: str) -> Log: """The logs of a pool's workers and of its coordinator."""
    @staticmethod
    def remove(notebook: Notebook, name: str) -> ListedPool: """Stop a pool and forget it. Its model and its runs stay."""
    @staticmethod
    def start(notebook: Notebook, name: str, *, watch: Callable[[Progress | Text], None] = ...) -> ListedPool: """Start a pool and wait until it is ready."""
    @staticmethod
    def stop(notebook: Notebook, name: str) -> ListedPool: """Stop a pool and all its workers. Nothing is erased."""
def prefer(notebook: Notebook, id: str, experiment: int, choice: Literal['prioritize', 'defer', 'reject'], reason: str) -> ProposalProposal: """Mark one of a proposal's experiments. It replaces an earlier mark, and it runs nothing."""
def prune(study: Study, *, records: Sequence[str] | str = ..., paths: Sequence[str] | str = ..., over_mib: float = ..., watch: Callable[[Progress | Text], None] = ...) -> Review: """Prepare to remove a study's copies of cited files. Their digests stay, so freshness is still checked."""
def rename(study: Study, title: str) -> StudyItem: """Give a study another title. The earlier ones stay in its journal."""
def reopen(notebook: Notebook, id: str) -> Item: """Mark a next step as still to do."""
@overload
def rerun(notebook: Notebook, id: str, *, yes: Literal[True], watch: Callable[[Progress | Text], None] = ...) -> Rerun: """With `yes`, approve the preview and repeat the step. Without, leave the preview waiting and return it."""
@overload
def rerun(notebook: Notebook, id: str, *, yes: Literal[False] = ..., watch: Callable[[Progress | Text], None] = ...) -> Review: """With `yes`, approve the preview and repeat the step. Without, leave the preview waiting and return it."""
@overload
def rerun(notebook: Notebook, id: str, *, yes: bool, watch: Callable[[Progress | Text], None] = ...) -> Rerun | Review: """With `yes`, approve the preview and repeat the step. Without, leave the preview waiting and return it."""
def restore(notebook: Notebook, id: str) -> Item: """Bring an archived record back to the timeline."""
def reviews(notebook: Notebook) -> list[Review]: """The previews that wait for a person, newest first."""
def run(study: Study, prompt: str | None = ..., *, watch: Callable[[Progress | Text], None] = ..., title: str | None = ..., tags: Sequence[str] | str = ..., url: str | None = ..., model: str | None = ..., key_env: str | None = ..., api: Literal['chat', 'responses', 'messages'] | None = ..., system: str | None = ..., turns: Sequence[Turn | Mapping[str, Any]] | None = ..., images: Sequence[Picture | Mapping[str, Any]] | Picture | Mapping[str, Any] | None = ..., prefill: str | None = ..., tools: Sequence[Tool | Mapping[str, Any]] | None = ..., tool_rounds: int | None = ..., json_schema: Mapping[str, Any] | None = ..., thinking: Literal['default', 'on', 'off', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'] | None = ..., temperature: float | None = ..., seed: int | None = ..., unset: Sequence[Literal['temperature', 'seed']] | Literal['temperature', 'seed'] = ..., max_tokens: int | None = ..., extra: Mapping[str, Any] | None = ..., revise: str | None = ..., follow_up: str | None = ..., draft: bool = ...) -> Run: """Run a prompt and wait for it."""
def save_card(study: Study, card: TableCard | Mapping[str, Any] | StatisticalTestCard | QcReportCard | PlotCard | ArtifactListCard | DatasetSchemaCard | CitationListCard | MoleculeCard | SnapshotCard | ComparisonCard | AnalysisCard | StressCard, *, on: str | None = ..., tags: Sequence[str] | str = ..., supersedes: str | None = ..., files: Sequence[File | Mapping[str, Any]] = ..., grounds: Sequence[Link | Mapping[str, Any]] = ..., watch: Callable[[Progress | Text], None] = ...) -> CardItem: """Save a result card. The project files that it names are cited, so they stay as they are now."""
def save_result(study: Study, title: str, table: Sequence[Mapping[str, str | bool | int | float | None]] | Path | str | None = ..., *, estimate: float | None = ..., interval: Sequence[float] | None = ..., level: float | None = ..., summary: str = ..., on: str | None = ..., tags: Sequence[str] | str = ..., supersedes: str | None = ...) -> CardItem: """Save a table, or an estimate with its interval, as a result card."""
def sent_calls(notebook: Notebook, id: str) -> list[SentCall]: """The exact request and raw reply of each model call of a chat's turn, a specialist's task or a draft."""
def settle(notebook: Notebook, verdicts: Sequence[Verdict | Mapping[str, Any]], *, via: Literal['page', 'terminal', 'yes-flag', 'python', 'api'] = ..., watch: Callable[[Progress | Text], None] = ...) -> list[Settled]: """Keep, correct or withdraw claims that need review. All are checked before any is recorded."""
def share(notebook: Notebook, studies: Sequence[str] | str = ..., *, include: Sequence[str | Path] | str | Path = ..., aggregates_only: bool = ..., despite_secrets: bool = ..., watch: Callable[[Progress | Text], None] = ...) -> Review: """Prepare to let git track these studies, in this clone."""
def status(scope: Notebook | Study, *, wait: bool = ..., watch: Callable[[Progress | Text], None] = ...) -> Status: """All that needs attention. Without `wait`, a long check is reported as unverified and not waited for."""
def stress_attempts(notebook: Notebook, id: str) -> list[Attempt]: """What has become of each specification so far."""
@overload
def stress_test(notebook: Notebook, id: str, *, yes: Literal[True], watch: Callable[[Progress | Text], None] = ..., specifications: Sequence[Specification | Mapping[str, Any]] | None = ..., grid: Mapping[str, Sequence[Any]] | None = ..., script: str, metric: str, unit: str | None = ..., null_value: float | None = ..., inputs: Sequence[str] | None | str = ..., interpreter: str | None = ..., on: Literal['local', 'dask', 'modal'] = ..., scheduler: str | None = ..., packages: Sequence[str] = ..., workers: int | None = ..., timeout_seconds: float = ..., title: str | None = ..., specs: str | None = ...) -> StressTest: """With `yes`, approve the preview and run the test. Without, leave the preview waiting and return it."""
@overload
def stress_test(notebook: Notebook, id: str, *, yes: Literal[False] = ..., watch: Callable[[Progress | Text], None] = ..., specifications: Sequence[Specification | Mapping[str, Any]] | None = ..., grid: Mapping[str, Sequence[Any]] | None = ..., script: str, metric: str, unit: str | None = ..., null_value: float | None = ..., inputs: Sequence[str] | None | str = ..., interpreter: str | None = ..., on: Literal['local', 'dask', 'modal'] = ..., scheduler: str | None = ..., packages: Sequence[str] = ..., workers: int | None = ..., timeout_seconds: float = ..., title: str | None = ..., specs: str | None = ...) -> Review: """With `yes`, approve the preview and run the test. Without, leave the preview waiting and return it."""
@overload
def stress_test(notebook: Notebook, id: str, *, yes: bool, watch: Callable[[Progress | Text], None] = ..., specifications: Sequence[Specification | Mapping[str, Any]] | None = ..., grid: Mapping[str, Sequence[Any]] | None = ..., script: str, metric: str, unit: str | None = ..., null_value: float | None = ..., inputs: Sequence[str] | None | str = ..., interpreter: str | None = ..., on: Literal['local', 'dask', 'modal'] = ..., scheduler: str | None = ..., packages: Sequence[str] = ..., workers: int | None = ..., timeout_seconds: float = ..., title: str | None = ..., specs: str | None = ...) -> StressTest | Review: """With `yes`, approve the preview and run the test. Without, leave the preview waiting and return it."""
def unload_ipython_extension(shell: Any) -> None: """"""
def unpin(notebook: Notebook, id: str) -> Item: """Take a record's pin off."""
@overload
def update(notebook: Notebook, ids: str | Sequence[str] = ..., *, yes: Literal[True], watch: Callable[[Progress | Text], None] = ...) -> JobItem | Report: """With `yes`, approve the preview and run the stale steps. Without, leave the preview waiting and return it."""
@overload
def update(notebook: Notebook, ids: str | Sequence[str] = ..., *, yes: Literal[False] = ..., watch: Callable[[Progress | Text], None] = ...) -> Review | Report: """With `yes`, approve the preview and run the stale steps. Without, leave the preview waiting and return it."""
@overload
def update(notebook: Notebook, ids: str | Sequence[str] = ..., *, yes: bool, watch: Callable[[Progress | Text], None] = ...) -> JobItem | Report | Review: """With `yes`, approve the preview and run the stale steps. Without, leave the preview waiting and return it."""
def usage(notebook: Notebook) -> list[Usage]: """What each study's retained bytes take up, the largest first."""
def view_result(notebook: Notebook, id: str, *, entry: str | None = ...) -> SavedResult: """A saved result. It is withheld if it is no longer what the entry pinned."""
class voice_notes:
    """Voice notes. A recording and its transcript stay under `local/` until a person has checked and saved them."""
    @staticmethod
    def discard_recording(notebook: Notebook, id: str) -> Recording: """Delete an unsaved recording and its transcript."""
    @staticmethod
    def download(notebook: Notebook, *, watch: Callable[[Progress | Text], None] = ...) -> Speech: """Download the speech model and wait for it."""
    @staticmethod
    def edit_transcript(notebook: Notebook, id: str, transcript: str) -> Recording: """Keep an edit of a transcript that is still under review."""
    @staticmethod
    def keep_recording(notebook: Notebook, path: str | Path, *, watch: Callable[[Progress | Text], None] = ...) -> Recording: """Take in an audio file, to transcribe and review."""
    @staticmethod
    def list_recordings(notebook: Notebook) -> list[Recording]: """The recordings that are not saved yet, newest first."""
    @staticmethod
    def read_recording(notebook: Notebook, id: str) -> Recording: """An unsaved recording, with its transcript so far."""
    @staticmethod
    def save_voice_note(study: Study, recording: str, *, transcript: str | None = ..., kind: Literal['hypothesis', 'plan', 'method', 'observation', 'interpretation', 'alternative', 'decision', 'next-step', 'note'] = ..., title: str | None = ..., on: str | None = ..., tags: Sequence[str] | str = ...) -> Entry: """Save a recording and its transcript as one entry."""
    @staticmethod
    def speech_status(notebook: Notebook) -> Speech: """Whether this machine can transcribe, and if not, what it needs."""
    @staticmethod
    def transcribe(study: Study, recording: str, *, language: str = ...) -> Job[Transcription]: """Transcribe an unsaved recording on this machine. This replaces any transcript that it had."""
def what_next(notebook: Notebook, id: str, *, url: str | None = ..., model: str | None = ...) -> Review: """Prepare a request for competing explanations and experiments. Nothing is sent until a person approves it."""
def why(notebook: Notebook, path: str | Path, *, record: str | None = ..., watch: Callable[[Progress | Text], None] = ...) -> Lineage: """The lineage of a file as it is now, or as a record cited it. A copy is found by its bytes, wherever it lies."""
def wire(notebook: Notebook, id: str) -> Wire: """A run's full request and raw response."""
