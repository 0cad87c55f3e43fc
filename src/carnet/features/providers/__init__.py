"""The model behind the chat and the drafts: choosing and pricing it, and calling it."""

from carnet.core.features import Feature

FEATURE = Feature()
