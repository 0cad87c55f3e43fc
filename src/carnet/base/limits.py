"""Every limit of size and time, in one place. docs/limits.md states them for users."""

MIB = 2**20
GIB = 2**30

TITLE_CHARACTERS = 2_000
TEXT_CHARACTERS = 4_000_000
TAG_CHARACTERS = 100
TAGS = 100
LINKS = 10_000
CITATIONS = 10_000
RECORD_BYTES = 64 * MIB
MARKDOWN_CHARACTERS = 200_000
QUERY_CHARACTERS = 2_000
SEARCHED_PAGES = 300  # Of an attached PDF.
SEARCH_CATCH_UP_SECONDS = 3.0  # How long a search reads new attachments, and how long it embeds new entries.
SEARCH_DOWNLOAD_SECONDS = 10.0
RETAINED_MIB = 100
FOLDER_FILES = 2_000_000
DIFF_BYTES = 64 * MIB
UNDATED_BYTES = 64 * MIB  # In a larger figure, a new date counts as a change.
PLAN_FIELD_CHARACTERS = 50_000
UPLOAD_BYTES = 4 * GIB
CARD_BYTES = 16 * MIB
TABLE_BYTES = 1 * GIB
TABLE_CELLS = 10_000_000  # That are read of one table, with the empty ones that fill out its short rows.
KEY_PARTS = 100  # Of a dotted key in TOML, whose parser takes quadratic time over them.
UNPACKED_BYTES = 1 * GIB  # An imported ZIP may unpack to this, or to UNPACKED_RATIO times its own size if that is more.
UNPACKED_RATIO = 20
AUDIO_SECONDS = 4 * 60 * 60
EXPORTED_PICTURE_BYTES = 10 * MIB  # A larger picture is named in an HTML export, and not shown.

EXCERPT_BYTES = 16 * 1024  # Of a command's output, at its start and again at its end.
STEP_FILES = 4_000  # Of a step's outputs.
STEP_COPIES = 1_000  # Of a step's inputs. Further ones are listed in a manifest, with no copy.
LINEAGE_STEPS = 200

PACKAGE_FINDINGS = 1_000
PACKAGE_RUNS = 2_000  # Single runs of comparisons in one package. Their results count all runs.
PACKAGE_FOLDER_FILES = 10_000  # In one package, from cited folders.

REVIEW_SECONDS = 15 * 60
# How long a read, and a read by the server, waits for cited files to be checked.
READ_CHECK_SECONDS = 3.0
PAGE_CHECK_SECONDS = 0.15
RECENT_CHECK_SECONDS = 30

DRAFT_SOURCES = 2_000
BRIEFING_CHARACTERS = 9_500
TOOL_REPLY_CHARACTERS = 12_000
RETRY_SECONDS = 10 * 60  # An agent's identical call within this time is taken for a retry.

COMPARISON_REQUESTS = 100_000
CONDITIONS = 50
SLICES = 200
CONDITION_TURNS = 50
CONCURRENCY = 128

SPECIFICATIONS = 10_000
SPECIFICATION_BYTES = 16 * 1024
STRESS_WORKERS = 1_000
STRESS_SECONDS = 10 * 60  # For one specification, by default.
STRESS_MOST_SECONDS = 23 * 60 * 60
STRESS_RESULT_BYTES = 64 * 1024
STRESS_LOG_BYTES = 8 * 1024  # The end of what one attempt printed.

MANUSCRIPT_BYTES = 16 * MIB  # With all that it includes.
WORD_BYTES = 256 * MIB
INCLUDE_DEPTH = 50
SENTENCE_CHARACTERS = 600  # Of a longer one, only the part around a problem is shown.

TURN_CALLS = 100  # Model calls in one turn of one agent.
SPECIALIST_DEPTH = 3
TURN_SPECIALISTS = 20  # In one turn, at every depth.
AGENT_FILE_BYTES = 16 * MIB  # A file that the agent reads or edits.

PATCH_PAIRS = 1_000
PROBE_TEXTS = 20_000
SAE_TOKENS = 1_000_000  # Read for one autoencoder; the rest of a longer table is left out, and the card says so.
ANALYSIS_ARRAY_BYTES = 4 * GIB  # Activations that a probe or an autoencoder holds in memory.

IMAGE_BYTES = 20 * MIB
TOOL_ROUNDS = 100
REPLY_BYTES = 512 * MIB
LISTING_BYTES = 16 * MIB  # What an endpoint says of itself, such as its list of models.
SILENCE_SECONDS = 10 * 60
RUN_SECONDS = 2 * 60 * 60
PAGE_OUTPUT_TOKENS = (128, 16_384)
