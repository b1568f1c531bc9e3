"""Everything that decides what the masks are. Importing this does not import numba."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from dynbg_batch.models.paper.settings import PaperDTM, PaperSILK
from dynbg_batch.models.section import Section


class Region(Section):
    """Part of the picture, in the source's pixels. With any `watch` region, everything outside those is ignored."""

    name: str = ""
    kind: Literal["watch", "ignore"] = "watch"
    polygon: tuple[tuple[float, float], ...] | None = Field(None, min_length=3, description="(x, y) corners")
    image: str | None = Field(None, description="A picture of the source's size whose bright pixels are the region")

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if (self.polygon is None) == (self.image is None):
            raise ValueError("a region needs either a polygon or an image")
        return self


class Settings(Section):
    model: Literal["fused", "dtm", "silk"] = "fused"
    preset: Literal["paper"] | None = None
    sensitivity: float = Field(0.5, ge=0, le=1, description="Higher finds more. It does not affect learning.")
    absorb_seconds: float = Field(60, gt=0, description="How long an object that has stopped stays foreground")
    regions: tuple[Region, ...] = ()
    snapshot_stride: Literal[8, 16, 32] = Field(16, description="Pixels between the locations that a snapshot keeps")
    dtm: PaperDTM = PaperDTM()
    silk: PaperSILK = PaperSILK()

    @property
    def paper(self) -> PaperDTM | PaperSILK | None:
        """The published model's settings, if that preset is chosen."""
        return None if self.preset is None else self.dtm if self.model == "dtm" else self.silk

    @model_validator(mode="after")
    def _paper_settings_are_used(self) -> Self:
        for name, section in (("dtm", self.dtm), ("silk", self.silk)):
            if section is not self.paper and (changed := list(section.model_dump(exclude_defaults=True))):
                raise ValueError(f"{name}.{changed[0]} applies only to --model {name} --preset paper")
        return self

    @model_validator(mode="before")
    @classmethod
    def _paper_is_one_model(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("preset") == "paper" and given.get("model", "fused") == "fused":
            raise ValueError("the preset 'paper' needs the model 'dtm' or 'silk'")
        return given
