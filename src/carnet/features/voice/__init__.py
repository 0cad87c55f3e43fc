"""Voice notes, transcribed on this machine."""

from carnet.core.features import Feature, Kind

FEATURE = Feature(
    kinds={"transcription": Kind(".notes:Transcription", is_job=True)},
    operations=[".notes"],
    commands={"Writing": {"voice": ".commands:voice"}},
    routes=[".routes"],
    api={"voice_notes": ".notes"},
)
