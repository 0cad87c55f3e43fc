"""Evidence packages: findings, with what they rest on and what challenges them, for a reviewer who has no Carnet."""

from carnet.core.features import Feature, Kind

FEATURE = Feature(
    kinds={"package": Kind(".record:Package", template="package", is_job=True)},
    operations=[".packaging"],
    reviews={"package": ".reviewing:PackageAction"},
    commands={"In and out": {"package": ".commands:package"}},
    pages=[".pages"],
    api={"package": ".packaging:package"},
)
